#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace abreast::detail::recorder {

/// One of the calling thread's Python frames. It is read without the GIL, which libraries let go of around
/// CUDA's calls, and which could deadlock with their own locks. That is safe, since only this thread changes
/// its frames.
class PythonFrame {
 public:
  /// Nothing where the thread is not in Python, or the interpreter is not one of 3.10 to 3.14 with a GIL.
  static std::optional<PythonFrame> innermost();
  std::optional<PythonFrame> caller() const;

  /// In UTF-8. `room` is used unless the text is ASCII.
  std::string_view file(std::string& room) const;
  std::string_view function(std::string& room) const;
  int line() const;

  /// Tells its instruction from all others, far faster than `line`.
  std::uintptr_t place() const;
  /// Also from those of code that has gone, and whose memory this code has taken.
  std::uintptr_t lasting_place() const;

 private:
  static std::optional<PythonFrame> first_from(const char* frame);

  const char* frame_ = nullptr;
  const char* code_ = nullptr;
};

}  // namespace abreast::detail::recorder
