#pragma once

// Graphs of what other libraries put on a stream.

#include <functional>
#include <vector>

#include "abreast/stream.hpp"
#include "cuda/context.hpp"

namespace abreast::detail::cuda {

using OwnedGraph = Handle<CUgraph, &Driver::cuGraphDestroy>;

/// Throws ArgumentError where `queue` allocates or frees memory.
OwnedGraph capture_work(const Context& context, CUstream stream, const std::function<void(Stream)>& queue);

/// See Device::capture_collective. NCCL works in the primary context, whichever the graph is for.
OwnedGraph capture_collective_work(const Context& context, int priority,
                                   const std::function<void(Stream)>& queue);

/// Raises the limit of a launch's kernel to the shared memory that it asks for.
void allow_shared_memory(const Context& context, const CUDA_KERNEL_NODE_PARAMS& launch);

}  // namespace abreast::detail::cuda
