#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <span>
#include <variant>

#include "system/gate_interface.hpp"

namespace abreast::detail::gate {

// The calls that may be held, as the program made them. A null stream is the legacy one.

/// PyCUDA makes this deprecated call before each launch. A launch undoes it, so it keeps its turn.
struct BlockShapeCall {
  CUresult (*set)(CUfunction, int, int, int) = nullptr;
  CUfunction function = nullptr;
  std::array<int, 3> block{};
};

struct CopyCall {
  CUdeviceptr to = 0;
  CUdeviceptr from = 0;
  std::size_t bytes = 0;
};

struct FillCall {
  CUdeviceptr to = 0;
  std::size_t count = 0;
  unsigned value = 0;
  unsigned width = 1;  // or 4
};

struct RecordCall {
  CUevent event = nullptr;
};

struct WaitCall {
  CUevent event = nullptr;
};

struct Call {
  std::variant<LaunchCall, BlockShapeCall, CopyCall, FillCall, RecordCall, WaitCall> what;
  CUstream stream = nullptr;
  std::span<const CUlaunchAttribute> attributes{};  // of a launch
};

}  // namespace abreast::detail::gate
