#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "abreast/dim3.hpp"

namespace abreast::detail {

/// A launch that another library made, and that has not run.
struct CapturedLaunch {
  void* function = nullptr;  // a CUfunction
  Dim3 grid{};
  Dim3 block{};
  Dim3 cluster{};
  std::uint32_t shared_bytes = 0;
  bool cooperative = false;
  std::vector<std::byte> arguments{};  // packed as the kernel takes them
};

/// While one lives, what is queued on another library's stream is kept from running. Any thread may end it.
class LaunchCapture {
 public:
  virtual ~LaunchCapture() = default;

  /// Gives the stream back, even if it throws: ArgumentError unless just one kernel was launched. Gives
  /// nothing if a wait for the stream or the GPU spoilt the capture.
  virtual std::optional<CapturedLaunch> end() = 0;
};

}  // namespace abreast::detail
