#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "abreast/array.hpp"

namespace abreast {

struct ReplayOptions {
  bool strict = false;  ///< Throws StateError where it would warn and run the function.
};

namespace detail {

class ReplayState;

class ReplayedCalls {
 public:
  /// How many calls were replayed.
  std::size_t replayed() const;

  /// Why the last call was not replayed; empty if it was.
  const std::string& why_not() const;

 protected:
  explicit ReplayedCalls(const ReplayOptions& options);
  std::size_t call(std::size_t times, const Operand* until, std::span<const Operand> arguments,
                   const std::function<void()>& function);

 private:
  std::shared_ptr<ReplayState> state_;
};

}  // namespace detail

/// A function whose GPU work is replayed as a graph after its first calls. One thread at a time may call it.
template <class Function>
class Replayed : public detail::ReplayedCalls {
  static_assert(std::is_empty_v<Function> || std::is_function_v<std::remove_pointer_t<Function>>,
                "A replay could not see a change in what this function captures. Pass that as arguments.");

 public:
  Replayed(Function function, const ReplayOptions& options)
      : ReplayedCalls(options), function_(std::move(function)) {}

  /// It takes what a kernel takes, and streams and libraries' handles.
  template <class... Arguments>
  void operator()(const Arguments&... arguments) {
    run(1, nullptr, arguments...);
  }

  template <class... Arguments>
  std::size_t repeat(std::size_t times, const Arguments&... arguments) {
    return run(times, nullptr, arguments...);
  }

  /// Stops after the first call that leaves `*until`, in device memory, true. Blocks, and returns the number
  /// of calls.
  template <class T, class... Arguments>
    requires std::is_arithmetic_v<T>
  std::size_t repeat_until(std::size_t times, const T* until, const Arguments&... arguments) {
    const detail::Operand flag = detail::operand_of(until);
    return run(times, &flag, arguments...);
  }

 private:
  template <class... Arguments>
  std::size_t run(std::size_t times, const detail::Operand* until, const Arguments&... arguments) {
    static_assert(std::is_void_v<std::invoke_result_t<Function&, const Arguments&...>>,
                  "A replay returns nothing. Write results to memory on the device.");
    const std::array<detail::Operand, sizeof...(Arguments)> operands{detail::operand_of(arguments)...};
    return call(times, until, operands, [&] { function_(arguments...); });
  }

  Function function_;
};

/// The function's work must depend only on its arguments, since a replay runs none of its code.
template <class Function>
Replayed<Function> replay(Function function, const ReplayOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace abreast
