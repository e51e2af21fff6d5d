#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace abreast {

namespace detail {
class Core;
struct Handles;
struct Outcome;
}  // namespace detail

/// Submitted work. Dropping a Task neither waits nor cancels. Any thread may use one.
class Task {
 public:
  /// A task that is done.
  Task() = default;

  /// Whether it has finished, failed or been skipped. Starts it if it is held, and never waits for the GPU.
  bool done() const;

  /// Blocks until it is done. Throws TaskError if it failed or was skipped and no wait has raised that yet.
  void wait() const;

  /// Like wait, but a host task or a stream callback that failed or was skipped throws every time.
  void result() const;

 private:
  friend struct detail::Handles;

  detail::Core* core_ = nullptr;
  std::uint64_t id_ = 0;  // 0 for work that is only recorded
  std::shared_ptr<detail::Outcome> outcome_;
};

namespace detail {
/// Waits, but leaves an error to be raised later.
void finish(const Task& task);
}  // namespace detail

/// A task whose function returns a value.
template <class T>
class Future : public Task {
 public:
  Future(Task task, std::shared_ptr<std::optional<T>> value)
      : Task(std::move(task)), value_(std::move(value)) {}

  /// Waits, and gives the value. Throws TaskError where there is none.
  T& result() const& {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    Task::result();
    return **value_;
  }

  /// A temporary gives the value itself, so that nothing dangles.
  T result() && {
    Task::result();
    if constexpr (std::is_copy_constructible_v<T>) {
      return **value_;
    } else {
      return std::move(**value_);
    }
  }

 private:
  std::shared_ptr<std::optional<T>> value_;
};

}  // namespace abreast
