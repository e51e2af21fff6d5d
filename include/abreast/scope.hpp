#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <ranges>

#include "abreast/array.hpp"
#include "abreast/task.hpp"

namespace abreast {

namespace detail {
class Hold;
class PlanState;
}  // namespace detail

/// While one lives, this thread's launches and copies are held back, to be reordered and batched. They start
/// when the outermost one ends, when the window is full, and when anything needs them.
class Concurrent {
 public:
  [[nodiscard]] Concurrent();
  ~Concurrent();
  Concurrent(const Concurrent&) = delete;
  Concurrent& operator=(const Concurrent&) = delete;

 private:
  std::unique_ptr<detail::Hold> hold_;
};

struct RecordOptions {
  /// The plan's first runs, at most 12, each try a schedule and wait for the one before. It keeps the
  /// fastest.
  bool tune = false;
};

/// Work that was scheduled once, to be run many times as CUDA graphs. It keeps its arrays alive. Copies share
/// the plan, and any thread may run it.
class Plan {
 public:
  /// Submits all the work, with each Param's present value. Throws ArgumentError if one does not fit.
  Task run() const;

  /// Submits that many runs. The result is their number.
  Future<std::size_t> repeat(std::size_t times) const { return repeat_until(times, nullptr); }

  /// The same, but it stops after the first run that leaves the one element of `until` true, and blocks until
  /// then.
  template <class T>
  Future<std::size_t> repeat(std::size_t times, const Array<T>& until) const {
    const detail::Operand flag = detail::operand_of(until);
    return repeat_until(times, &flag);
  }

  /// Shows lanes, batches, and the argument behind each wait, and what tuning tried.
  friend std::ostream& operator<<(std::ostream& out, const Plan& plan);

 private:
  friend struct detail::Handles;

  Plan() = default;
  Future<std::size_t> repeat_until(std::size_t times, const detail::Operand* until) const;

  std::shared_ptr<detail::PlanState> state_;
};

/// Makes a plan of what `submit` submits on this thread. None of it runs, so waiting for it throws
/// StateError.
Plan record(const std::function<void()>& submit, const RecordOptions& options = {});

/// Starts all that is held, on every runtime.
void flush();

/// Blocks for all that this thread has submitted, on every runtime. Throws the first error not yet raised.
void wait();

namespace detail {

template <class T>
void finish(const Array<T>& array) {
  finish(*static_cast<const View*>(operand_of(array).data));
}

template <class Item, class Action>
void for_each_waited(const Item& item, const Action& action) {
  if constexpr (std::ranges::range<const Item>) {
    for (const auto& each : item) for_each_waited(each, action);
  } else {
    action(item);
  }
}

}  // namespace detail

/// Blocks for these tasks and arrays, or ranges of them. An error is thrown only once all have finished.
template <class First, class... Rest>
void wait(const First& first, const Rest&... rest) {
  const auto for_all = [&](const auto& action) {
    detail::for_each_waited(first, action);
    (detail::for_each_waited(rest, action), ...);
  };
  for_all([](const auto& each) { detail::finish(each); });
  for_all([](const auto& each) { each.wait(); });
}

}  // namespace abreast
