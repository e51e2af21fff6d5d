#pragma once

#include "cuda/kernel_launch.hpp"

namespace abreast::detail::cuda {

/// Puts work on a stream. The context must be current.
void queue_work(const Context& context, const Work& work, CUstream stream, KernelLaunch& room);

}  // namespace abreast::detail::cuda
