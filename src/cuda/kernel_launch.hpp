#pragma once

#include <array>
#include <boost/container/small_vector.hpp>

#include "cuda/cuda_kernel.hpp"
#include "program/step.hpp"

namespace abreast::detail::cuda {

/// A Launch or a Batch in the driver's terms. Reused from one to the next, which keeps the table off the
/// stack.
class KernelLaunch {
 public:
  /// Valid until the next call, and while the work's arguments are.
  const CUDA_KERNEL_NODE_PARAMS& describe(const Work& work);
  const CUDA_KERNEL_NODE_PARAMS& describe_fused(const Batch& batch, CUfunction function);

 private:
  const CUDA_KERNEL_NODE_PARAMS& in_shape(Dim3 grid, Dim3 block);

  CUDA_KERNEL_NODE_PARAMS node_{};
  boost::container::small_vector<void*, 32> parameters_;
  std::array<std::byte, batch_table_size> table_{};
  std::vector<std::byte> fused_table_;
};

inline bool is_cooperative(const Work& work) {
  const auto* launch = std::get_if<Launch>(&work);
  return launch != nullptr && launch->cooperative;
}

}  // namespace abreast::detail::cuda
