#include "cuda/captures.hpp"

#include <exception>
#include <map>

#include "cuda/cuda_kernel.hpp"

namespace abreast::detail::cuda {
namespace {

constexpr std::string_view reading_a_capture = "reading a capture";

using NodesByType = std::map<CUgraphNodeType, std::vector<CUgraphNode>>;

NodesByType nodes_by_type(const Context& context, CUgraph graph) {
  std::size_t count = 0;
  context.check(context.driver.cuGraphGetNodes(graph, nullptr, &count), reading_a_capture);
  std::vector<CUgraphNode> nodes(count);
  if (count != 0)
    context.check(context.driver.cuGraphGetNodes(graph, nodes.data(), &count), reading_a_capture);
  NodesByType sorted;
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type{};
    context.check(context.driver.cuGraphNodeGetType(node, &type), reading_a_capture);
    sorted[type].push_back(node);
  }
  return sorted;
}

// NCCL puts an event on each side of its kernel, to keep its graphs in turn. No loop on the device may hold
// one. The first also stands for NCCL's set-up of that kernel, so it is waited for once.
void drop_events_around_a_lone_kernel(const Context& context, NodesByType nodes) {
  const std::vector<CUgraphNode> waits = nodes[CU_GRAPH_NODE_TYPE_WAIT_EVENT];
  std::vector<CUgraphNode> events = nodes[CU_GRAPH_NODE_TYPE_EVENT_RECORD];
  if (nodes[CU_GRAPH_NODE_TYPE_KERNEL].size() != 1 || nodes.size() != 3) return;
  for (CUgraphNode wait : waits) {
    CUevent event = nullptr;
    context.check(context.driver.cuGraphEventWaitNodeGetEvent(wait, &event), reading_a_capture);
    context.check(context.driver.cuEventSynchronize(event), "waiting for NCCL's set-up");
    events.push_back(wait);
  }
  for (CUgraphNode node : events) context.check(context.driver.cuGraphDestroyNode(node), "editing a capture");
}

// Two contexts take turns on a GPU, at over 100 µs a turn.
void move_kernel_into(const Context& context, CUgraphNode node) {
  constexpr std::string_view moving = "moving NCCL's kernel into PyCUDA's context";
  CUDA_KERNEL_NODE_PARAMS launch{};
  context.check(context.driver.cuGraphKernelNodeGetParams(node, &launch), moving);
  context.check(context.driver.cuKernelGetFunction(&launch.func, launch.kern), moving);
  launch.kern = nullptr;
  launch.ctx = nullptr;
  allow_shared_memory(context, launch);
  context.check(context.driver.cuGraphKernelNodeSetParams(node, &launch), moving);
}

}  // namespace

void allow_shared_memory(const Context& context, const CUDA_KERNEL_NODE_PARAMS& launch) {
  constexpr auto limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  if (attribute(context, launch.func, limit) >= launch.sharedMemBytes) return;
  context.check(
      context.driver.cuFuncSetAttribute(launch.func, limit, static_cast<int>(launch.sharedMemBytes)),
      "raising a kernel's limit of shared memory");
}

OwnedGraph capture_work(const Context& context, CUstream stream, const std::function<void(Stream)>& queue) {
  const Context::Current current(context);
  // Relaxed, so that other threads may go on using CUDA meanwhile.
  context.check(context.driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED),
                "starting a capture");
  std::exception_ptr error;
  try {
    queue(stream);
  } catch (...) {
    error = std::current_exception();
  }
  CUgraph captured = nullptr;
  const CUresult status = context.driver.cuStreamEndCapture(stream, &captured);
  OwnedGraph graph{captured, {&context}};
  if (error) std::rethrow_exception(error);
  context.check(status, "capturing a stream callback, which must not wait for the GPU");
  const NodesByType nodes = nodes_by_type(context, captured);
  if (nodes.contains(CU_GRAPH_NODE_TYPE_MEM_ALLOC) || nodes.contains(CU_GRAPH_NODE_TYPE_MEM_FREE)) {
    throw ArgumentError(
        "A captured stream callback allocates or frees memory, which a plan cannot replay. Allocate "
        "beforehand (for cuBLAS, with cublasSetWorkspace), or leave capture off.");
  }
  return graph;
}

OwnedGraph capture_collective_work(const Context& context, int priority,
                                   const std::function<void(Stream)>& queue) {
  const Context* const beside = context.primary_beside();
  const Context& primary = beside != nullptr ? *beside : context;
  OwnedGraph graph;
  {
    const Context::Current current(primary);
    // Captured kernels keep their stream's priority.
    CUstream stream = nullptr;
    context.check(context.driver.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority),
                  "creating a stream");
    const OwnedStream owned{stream, {&primary}};
    graph = capture_work(primary, stream, queue);
    drop_events_around_a_lone_kernel(primary, nodes_by_type(primary, graph.get()));
  }
  if (beside == nullptr) return graph;
  const Context::Current current(context);
  NodesByType nodes = nodes_by_type(context, graph.get());
  for (CUgraphNode kernel : nodes[CU_GRAPH_NODE_TYPE_KERNEL]) move_kernel_into(context, kernel);
  return graph;
}

}  // namespace abreast::detail::cuda
