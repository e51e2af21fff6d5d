#include "cli/progress_line.hpp"

#include <unistd.h>

#include <cstdio>

namespace abreast::detail {

ProgressLine::ProgressLine()
    : from_(std::chrono::steady_clock::now() + std::chrono::milliseconds(500)),
      is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (shown_ >= 0) std::fprintf(stderr, "\r%24s\r", "");
}

void ProgressLine::show(double part) {
  const auto percent = static_cast<int>(100 * part);
  if (!is_terminal_ || percent == shown_ || std::chrono::steady_clock::now() < from_) return;
  std::fprintf(stderr, "\rReading the trace: %3d%%", shown_ = percent);
}

}  // namespace abreast::detail
