#pragma once

#include <stdexcept>

#include "kernels.cu"
#include "workload.hpp"

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void launch(const Job& job, unsigned* data, cudaStream_t stream) {
  if (job.kernel == KernelName::tiny) return tiny<<<job.grid, job.block, 0, stream>>>(data, job.salt);
  if (job.kernel == KernelName::mirrored) return mirrored<<<job.grid, job.block, 0, stream>>>(data, job.salt);
  constexpr void (*kernels[])(unsigned*, unsigned, unsigned) = {timed<0>, timed<1>, timed<2>, timed<3>,
                                                                timed<4>, full,     sweep,    dot};
  kernels[static_cast<int>(job.kernel) - 2]<<<job.grid, job.block, 0, stream>>>(data, job.salt, job.amount);
}

}  // namespace
