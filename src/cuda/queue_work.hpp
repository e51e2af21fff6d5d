#pragma once

#include "cuda/kernel_launch.hpp"

namespace abreast::detail::cuda {

/// Puts work on a stream. The context must be current.
void queue_work(const Context& context, const Work& work, CUstream stream, KernelLaunch& room);

// These make the context current themselves.
void queue_alone(const Context& context, const Work& work, CUstream stream);
void order_streams(const Context& context, CUstream earlier, CUstream later);

}  // namespace abreast::detail::cuda
