#pragma once

#include <optional>
#include <vector>

#include "calls/kinds.hpp"
#include "calls/launched_kernels.hpp"
#include "program/operation.hpp"

namespace abreast::detail::calls {

/// What one call queues. A launch's arguments are valid until the next read.
struct Queued {
  Operation operation;
  CUstream stream = nullptr;
  bool fits_a_graph = true;
};

/// Reads a launch, a copy or a fill from its call's parameters, before or after the call.
class OperationReader {
 public:
  OperationReader(const Driver& driver, LaunchedKernels& kernels) : driver_(driver), kernels_(kernels) {}

  /// `parameters` is the call's struct, as generated_cuda_meta.h has it. Nothing for any other call, and for
  /// a kernel that the driver cannot describe.
  std::optional<Queued> read(const Function& function, const void* parameters);

 private:
  std::optional<Queued> read_given(const Function& function, const void* parameters);
  std::optional<Queued> read_launch(const CUlaunchConfig& shape, CUfunction handle, void** parameters,
                                    void** extra, bool cooperative);

  const Driver& driver_;
  LaunchedKernels& kernels_;
  std::vector<std::byte> arguments_;
};

/// Null for the legacy stream.
CUstream stream_meant(const Function& function, CUstream given);

}  // namespace abreast::detail::calls
