#include "cuda/graphs.hpp"

#include <array>

#include "cuda/copy_kernel.hpp"
#include "generated/loop_ptx.hpp"

namespace abreast::detail::cuda {
namespace {

std::string name_of(const Work& work) {
  const Launch* only = nullptr;
  const auto launches = launches_of(work, only);
  if (!launches.empty()) return "the kernel " + launches.front()->kernel->name();
  return is<Copy>(work) ? "a copy" : is<Fill>(work) ? "a fill" : "a step";
}

CUDA_MEMCPY3D shape_of(const Copy& copy) {
  CUDA_MEMCPY3D shape{};
  shape.srcMemoryType = shape.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  shape.srcDevice = address_of(copy.from);
  shape.dstDevice = address_of(copy.to);
  shape.WidthInBytes = copy.bytes;
  shape.Height = shape.Depth = 1;
  return shape;
}

CUDA_MEMSET_NODE_PARAMS shape_of(const Fill& fill) {
  return {address_of(fill.to), 0, fill.value, fill.width, fill.bytes / fill.width, 1};
}

}  // namespace

// Nodes are added directly, not captured: it needs no streams, and gives the handles that updates need.
CudaGraph::CudaGraph(const Context& context, Shares& shares, Rewriter& rewriter, const Program& program)
    : context_(context), shares_(shares), rewriter_(&rewriter) {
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
    if (step.leads) put_first(lane.back(), step.work);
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
    : CudaGraph(context, shares, capture_work(context, stream.get(), queue)) {
  captured_on_ = std::move(stream);
}

CudaGraph::CudaGraph(const Context& context, Shares& shares, OwnedGraph captured)
    : context_(context), shares_(shares), graph_(std::move(captured)) {
  const Context::Current current(context);
  instantiate();
}

CudaGraph::CudaGraph(const CudaGraph& body, Flag until, LoopState* state)
    : context_(body.context_),
      shares_(body.shares_),
      has_large_copy_(body.has_large_copy_),
      has_priorities_(body.has_priorities_) {
  const Context::Current current(context_);
  const Driver& driver = context_.driver;
  const auto check = [&](CUresult status) { context_.check(status, "making a loop"); };
  CUgraph graph = nullptr;
  check(driver.cuGraphCreate(&graph, 0));
  graph_ = {graph, {&context_}};
  CUgraphNodeParams loop{};
  loop.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  loop.conditional = {0, CU_GRAPH_COND_TYPE_WHILE, 1, nullptr, context_.handle()};
  check(driver.cuGraphConditionalHandleCreate(&loop.conditional.handle, graph, context_.handle(), 1,
                                              CU_GRAPH_COND_ASSIGN_DEFAULT));
  CUgraphNode node = nullptr;
  check(driver.cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));

  CUmodule module = nullptr;
  check(driver.cuModuleLoadData(&module, std::string(loop_ptx).c_str()));
  loop_module_ = {module, {&context_}};
  std::array<void*, 4> parameters{&loop.conditional.handle, static_cast<void*>(&state),
                                  static_cast<void*>(&until.address), &until.mask};
  CUDA_KERNEL_NODE_PARAMS end_turn{nullptr,           1,       1,       1,      1, 1, 1, 0,
                                   parameters.data(), nullptr, nullptr, nullptr};
  check(driver.cuModuleGetFunction(&end_turn.func, module, "abreast_end_turn"));
  CUgraph turn = loop.conditional.phGraph_out[0];
  CUgraphNode work = nullptr;
  check(driver.cuGraphAddChildGraphNode(&work, turn, nullptr, 0, body.graph_.get()));
  check(driver.cuGraphAddKernelNode(&node, turn, &work, 1, &end_turn));
  instantiate();
}

CUgraphNode CudaGraph::add_node(const Work& work, Share share, std::span<const CUgraphNode> after) {
  const Driver& driver = context_.driver;
  CUgraphNode node = nullptr;
  const auto add = [&](auto function, auto... details) {
    const CUresult status = function(&node, graph_.get(), after.data(), after.size(), details...);
    if (status != CUDA_SUCCESS) context_.check(status, "adding " + name_of(work) + " to a graph");
  };
  std::visit(Overloaded{
                 [&](const Join&) { add(driver.cuGraphAddEmptyNode); },
                 [&](const Copy& copy) {
                   has_large_copy_ = has_large_copy_ || copy.bytes > CopyKernel::max_bytes;
                   const CUDA_MEMCPY3D shape = shape_of(copy);
                   add(driver.cuGraphAddMemcpyNode, &shape, context_.handle());
                 },
                 [&](const Fill& fill) {
                   const CUDA_MEMSET_NODE_PARAMS shape = shape_of(fill);
                   add(driver.cuGraphAddMemsetNode, &shape, context_.handle());
                 },
                 [&](const Replay& replay) {
                   add(driver.cuGraphAddChildGraphNode, static_cast<CudaGraph*>(replay.graph)->graph_.get());
                 },
                 [&](const auto& /*launch or batch*/) {
                   const Shares::Current on(shares_, share);
                   add(driver.cuGraphAddKernelNode, &describe(work));
                 },
             },
             work);
  if (is_cooperative(work)) {
    CUkernelNodeAttrValue value{};
    value.cooperative = 1;
    context_.check(driver.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value),
                   "making a graph's launch cooperative");
  }
  if (const auto* launch = std::get_if<Launch>(&work)) {
    for (const CUlaunchAttribute& each : static_cast<const CudaKernel*>(launch->kernel)->attributes)
      context_.check(driver.cuGraphKernelNodeSetAttribute(node, each.id, &each.value),
                     "setting a launch's attribute");
  }
  return node;
}

const CUDA_KERNEL_NODE_PARAMS& CudaGraph::describe(const Work& work) {
  const auto* batch = std::get_if<Batch>(&work);
  if (batch != nullptr && batch->fusion != nullptr)
    return launch_.describe_fused(*batch, rewriter_->function_of(*batch->fusion));
  const CUDA_KERNEL_NODE_PARAMS& launch = launch_.describe(work);
  // cuDNN sets a kernel's limit before each launch, so a later launch may have lowered it.
  if (batch == nullptr && launch.sharedMemBytes > std::get<Launch>(work).kernel->max_shared_bytes)
    allow_shared_memory(context_, launch);
  return launch;
}

void CudaGraph::put_first(CUgraphNode node, const Work& work) {
  has_priorities_ = true;
  if (!is<Launch, Batch>(work)) return;  // a collective's kernels have their own
  CUkernelNodeAttrValue value{};
  value.priority = shares_.highest_priority();
  context_.check(context_.driver.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value),
                 "setting a launch's priority");
}

void CudaGraph::instantiate() {
  CUgraphExec executable = nullptr;
  const unsigned flags = has_priorities_ ? unsigned{CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY} : 0;
  context_.check(context_.driver.cuGraphInstantiateWithFlags(&executable, graph_.get(), flags),
                 "instantiating a graph");
  executable_ = {executable, {&context_}};
}

void CudaGraph::update(std::size_t step, const Work& work) {
  const Context::Current current(context_);
  const Shares::Current on(shares_, nodes_[step].second);
  const Driver& driver = context_.driver;
  const auto set = [&](auto function, const auto& shape, auto... context) {
    context_.check(function(executable_.get(), nodes_[step].first, &shape, context...),
                   "changing a graph's arguments");
  };
  if (const auto* copy = std::get_if<Copy>(&work))
    return set(driver.cuGraphExecMemcpyNodeSetParams, shape_of(*copy), context_.handle());
  if (const auto* fill = std::get_if<Fill>(&work))
    return set(driver.cuGraphExecMemsetNodeSetParams, shape_of(*fill), context_.handle());
  set(driver.cuGraphExecKernelNodeSetParams, describe(work));
}

}  // namespace abreast::detail::cuda
