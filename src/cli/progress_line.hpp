#pragma once

#include <chrono>

namespace abreast::detail {

/// Shows a percentage on standard error once work has lasted half a second, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(double part);

 private:
  std::chrono::steady_clock::time_point from_;
  bool is_terminal_;
  int shown_ = -1;
};

}  // namespace abreast::detail
