#include "cuda/kernel_launch.hpp"

#include <algorithm>

namespace abreast::detail::cuda {

const CUDA_KERNEL_NODE_PARAMS& KernelLaunch::describe(const Work& work) {
  const Launch* only = nullptr;
  const auto members = launches_of(work, only);
  const Launch& first = *members.front();
  const auto& kernel = static_cast<const CudaKernel&>(*first.kernel);

  Dim3 grid = first.grid;
  node_.sharedMemBytes = first.shared_bytes;
  parameters_.clear();
  if (only != nullptr) {
    node_.func = kernel.function;
    for (const Parameter& parameter : kernel.description.signature.parameters) {
      parameters_.push_back(const_cast<std::byte*>(first.arguments.data()) + parameter.offset);
    }
  } else {
    node_.func = kernel.twin;
    BatchTable table(kernel.layout, table_);
    for (const Launch* member : members) {
      table.add(member->grid, member->arguments);
      node_.sharedMemBytes = std::max(node_.sharedMemBytes, member->shared_bytes);
    }
    grid = table.finish();
    parameters_.push_back(table_.data());
  }
  return in_shape(grid, first.block);
}

const CUDA_KERNEL_NODE_PARAMS& KernelLaunch::describe_fused(const Batch& batch, CUfunction function) {
  fused_table_.resize(FusedLayout::table_size);
  batch.fusion->fill(fused_table_, batch.members, batch.chain_sizes);
  parameters_.assign(1, fused_table_.data());
  node_.func = function;
  node_.sharedMemBytes = std::ranges::max(batch.members, {}, &Launch::shared_bytes)->shared_bytes;
  return in_shape(batch.chain_sizes.size(), batch.fusion->block());
}

const CUDA_KERNEL_NODE_PARAMS& KernelLaunch::in_shape(Dim3 grid, Dim3 block) {
  node_.gridDimX = grid.x;
  node_.gridDimY = grid.y;
  node_.gridDimZ = grid.z;
  node_.blockDimX = block.x;
  node_.blockDimY = block.y;
  node_.blockDimZ = block.z;
  node_.kernelParams = parameters_.empty() ? nullptr : parameters_.data();
  return node_;
}

}  // namespace abreast::detail::cuda
