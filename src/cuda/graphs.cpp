#include "cuda/graphs.hpp"

#include <exception>

#include "cuda/copy_kernel.hpp"

namespace abreast::detail::cuda {

// Nodes are added directly, not captured: it needs no streams, and gives the handles that updates need.
CudaGraph::CudaGraph(const Context& context, Shares& shares, const Program& program)
    : context_(context), shares_(shares) {
  const Context::Current current(context);
  CUgraph graph = nullptr;
  context.check(context.driver.cuGraphCreate(&graph, 0), "creating a graph");
  graph_ = {graph, {&context}};

  std::vector<std::vector<CUgraphNode>> by_lane;
  std::vector<CUgraphNode> after;
  std::vector<const Launch*> room;
  for (std::size_t number = 0; number < program.steps.groups.size(); ++number) {
    const Step step = program.step(number, room);
    if (step.at.lane >= by_lane.size()) by_lane.resize(step.at.lane + 1);
    std::vector<CUgraphNode>& lane = by_lane[step.at.lane];
    after.clear();
    if (!lane.empty()) after.push_back(lane.back());
    for (const Mark mark : step.after) after.push_back(by_lane[mark.lane][mark.count - 1]);
    lane.push_back(add_node(step.work, step.share, after));
    nodes_.emplace_back(lane.back(), step.share);
  }
  instantiate();
}

std::shared_ptr<CUstream_st> CaptureStreams::take(Share share) {
  const Context::Current current(context_);
  const std::lock_guard lock(mutex_);
  std::vector<OwnedStream>& spare = spare_[share];
  if (spare.empty()) spare.push_back(shares_.make_stream({share}));
  CUstream stream = spare.back().release();
  spare.pop_back();
  return {stream, [this, share](CUstream done) {
            const std::lock_guard giving_back(mutex_);
            spare_[share].push_back({done, {&context_}});
          }};
}

CudaGraph::CudaGraph(const Context& context, Shares& shares, std::shared_ptr<CUstream_st> stream,
                     const std::function<void(Stream)>& queue)
    : context_(context), shares_(shares), captured_on_(std::move(stream)) {
  const Context::Current current(context);
  // Relaxed, so that other threads may go on using CUDA meanwhile.
  context.check(context.driver.cuStreamBeginCapture(captured_on_.get(), CU_STREAM_CAPTURE_MODE_RELAXED),
                "starting a capture");
  std::exception_ptr error;
  try {
    queue(captured_on_.get());
  } catch (...) {
    error = std::current_exception();
  }
  CUgraph graph = nullptr;
  const CUresult status = context.driver.cuStreamEndCapture(captured_on_.get(), &graph);
  graph_ = {graph, {&context}};
  if (error) std::rethrow_exception(error);
  context.check(status, "capturing a stream callback, which must not wait for the GPU");
  refuse_allocations();
  instantiate();
}

CUgraphNode CudaGraph::add_node(const Work& work, Share share, std::span<const CUgraphNode> after) {
  const Driver& driver = context_.driver;
  CUgraphNode node = nullptr;
  const auto add = [&](auto function, auto... details) {
    context_.check(function(&node, graph_.get(), after.data(), after.size(), details...),
                   "adding a step to a graph");
  };
  std::visit(Overloaded{
                 [&](const Join&) { add(driver.cuGraphAddEmptyNode); },
                 [&](const Copy& copy) {
                   has_large_copy_ = has_large_copy_ || copy.bytes > CopyKernel::max_bytes;
                   CUDA_MEMCPY3D shape{};
                   shape.srcMemoryType = shape.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
                   shape.srcDevice = address_of(copy.from);
                   shape.dstDevice = address_of(copy.to);
                   shape.WidthInBytes = copy.bytes;
                   shape.Height = shape.Depth = 1;
                   add(driver.cuGraphAddMemcpyNode, &shape, context_.handle());
                 },
                 [&](const Zero& zero) {
                   CUDA_MEMSET_NODE_PARAMS shape{};
                   shape.dst = address_of(zero.to);
                   shape.elementSize = 1;
                   shape.width = zero.bytes;
                   shape.height = 1;
                   add(driver.cuGraphAddMemsetNode, &shape, context_.handle());
                 },
                 [&](const Replay& replay) {
                   add(driver.cuGraphAddChildGraphNode, static_cast<CudaGraph*>(replay.graph)->graph_.get());
                 },
                 [&](const auto& /*launch or batch*/) {
                   const Shares::Current on(shares_, share);
                   add(driver.cuGraphAddKernelNode, &launch_.describe(work));
                 },
             },
             work);
  if (is_cooperative(work)) {
    CUkernelNodeAttrValue value{};
    value.cooperative = 1;
    context_.check(driver.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value),
                   "making a graph's launch cooperative");
  }
  return node;
}

void CudaGraph::refuse_allocations() const {
  std::size_t count = 0;
  context_.check(context_.driver.cuGraphGetNodes(graph_.get(), nullptr, &count), "reading a capture");
  std::vector<CUgraphNode> nodes(count);
  if (count != 0)
    context_.check(context_.driver.cuGraphGetNodes(graph_.get(), nodes.data(), &count), "reading a capture");
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type{};
    context_.check(context_.driver.cuGraphNodeGetType(node, &type), "reading a capture");
    if (type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && type != CU_GRAPH_NODE_TYPE_MEM_FREE) continue;
    throw ArgumentError(
        "A captured stream callback allocates or frees memory, which a plan cannot replay. Allocate "
        "beforehand (for cuBLAS, with cublasSetWorkspace), or leave capture off.");
  }
}

void CudaGraph::instantiate() {
  CUgraphExec executable = nullptr;
  context_.check(context_.driver.cuGraphInstantiateWithFlags(&executable, graph_.get(), 0),
                 "instantiating a graph");
  executable_ = {executable, {&context_}};
}

void CudaGraph::update(std::size_t step, const Work& work) {
  const Context::Current current(context_);
  const Shares::Current on(shares_, nodes_[step].second);
  context_.check(context_.driver.cuGraphExecKernelNodeSetParams(executable_.get(), nodes_[step].first,
                                                                &launch_.describe(work)),
                 "changing a graph's arguments");
}

}  // namespace abreast::detail::cuda
