// FakeGpu's table of driver functions.

#include <cstring>
#include <utility>

#include "support/fake_gpu.hpp"

namespace abreast::testing {
namespace {

using detail::Driver;
using Nodes = FakeGpu::Nodes;

FakeGpu& gpu() { return *FakeGpu::instance; }

// Makes a C function of a lambda, which may return nothing for success.
template <class Body, class... Parameters>
void define(CUresult (*&field)(Parameters...), const char* name, Body /*body*/) {
  static const char* function = name;
  field = [](Parameters... given) {
    const std::lock_guard lock(gpu().mutex);
    if (const CUresult status = gpu().enter(function)) return status;
    if constexpr (std::is_void_v<std::invoke_result_t<Body, Parameters...>>) {
      Body{}(given...);
      return CUDA_SUCCESS;
    } else {
      return Body{}(given...);
    }
  };
}

#define FAKE(function, ...) define(table.function, #function, __VA_ARGS__)

template <class Object, class Handle>
void create(Handle* handle, const char* kind) {
  *handle = reinterpret_cast<Handle>(gpu().create<Object>(kind));
}

int attribute_value(CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return 0;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 16;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
      return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return 65535;
    default:
      return 1024;
  }
}

void define_context(Driver& table) {
  FAKE(cuInit, [](auto...) {});
  FAKE(cuDriverGetVersion, [](int* version) { *version = 13000; });
  FAKE(cuGetErrorName, [](CUresult, const char** name) { *name = "CUDA_ERROR_PLANTED"; });
  FAKE(cuGetErrorString, [](CUresult, const char** text) { *text = "a planted error"; });
  FAKE(cuDeviceGetCount, [](int* count) { *count = 2; });
  FAKE(cuDeviceGet, [](CUdevice* device, int ordinal) { *device = ordinal; });
  FAKE(cuDeviceGetName, [](char* name, auto...) { std::memcpy(name, "Fake", 5); });
  FAKE(cuDeviceGetAttribute,
       [](int* value, CUdevice_attribute which, auto) { *value = attribute_value(which); });
  FAKE(cuDeviceTotalMem, [](std::size_t* bytes, auto) { *bytes = FakeGpu::memory_bytes; });
  FAKE(cuDevicePrimaryCtxRetain, [](CUcontext* context, CUdevice device) {
    *context = reinterpret_cast<CUcontext>(std::intptr_t{1} + device);
    ++gpu().context_references;
  });
  FAKE(cuDevicePrimaryCtxRelease, [](auto) { --gpu().context_references; });
  FAKE(cuCtxGetCurrent, [](CUcontext* context) { *context = nullptr; });
  FAKE(cuCtxPushCurrent, [](auto) { ++FakeGpu::context_depth; });
  FAKE(cuCtxPopCurrent, [](auto) { --FakeGpu::context_depth; });
  table.cuThreadExchangeStreamCaptureMode = [](CUstreamCaptureMode* mode) {
    std::swap(*mode, FakeGpu::capture_mode);
    return CUDA_SUCCESS;
  };
}

CUresult wait_until(const std::function<bool()>& done) {
  gpu().run_until(done);
  return done() ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}

CUresult drain(CUstream stream) {
  return wait_until([&] { return gpu().queue(stream).operations.empty(); });
}

void create_stream(CUstream* stream, unsigned flags, int priority, unsigned sms) {
  create<FakeGpu::Queue>(stream, "stream");
  FakeGpu::Queue& queue = gpu().queue(*stream);
  queue.is_blocking = flags != CU_STREAM_NON_BLOCKING;
  queue.priority = priority;
  queue.sms = sms;
  gpu().queues.insert(&queue);
}

// A description is its number of SMs.
void define_shares(Driver& table) {
  FAKE(cuDeviceGetDevResource, [](auto, CUdevResource* all, auto) { all->sm.smCount = 16; });
  FAKE(cuDevSmResourceSplitByCount,
       [](CUdevResource* first, auto, const CUdevResource* all, CUdevResource* rest, auto, unsigned sms) {
         first->sm.smCount = sms + sms % 2;
         rest->sm.smCount = all->sm.smCount - first->sm.smCount;
         rest->type = CU_DEV_RESOURCE_TYPE_SM;
       });
  FAKE(cuDevResourceGenerateDesc, [](CUdevResourceDesc* description, CUdevResource* sms, auto) {
    *description = reinterpret_cast<CUdevResourceDesc>(std::uintptr_t{sms->sm.smCount});
  });
  FAKE(cuGreenCtxCreate, [](CUgreenCtx* green, CUdevResourceDesc description, auto...) {
    create<FakeGpu::Green>(green, "green context");
    gpu().get<FakeGpu::Green>(*green).sms =
        static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(description));
  });
  FAKE(cuGreenCtxDestroy, [](CUgreenCtx green) { gpu().destroy(green); });
  FAKE(cuCtxFromGreenCtx,
       [](CUcontext* context, CUgreenCtx green) { *context = reinterpret_cast<CUcontext>(green); });
  FAKE(cuGreenCtxStreamCreate, [](CUstream* stream, CUgreenCtx green, unsigned flags, int priority) {
    create_stream(stream, flags, priority, gpu().get<FakeGpu::Green>(green).sms);
  });
}

void define_streams(Driver& table) {
  FAKE(cuCtxGetStreamPriorityRange, [](int* lowest, int* highest) { *lowest = 0, *highest = -5; });
  FAKE(cuStreamCreate, [](CUstream* stream, unsigned flags) { create_stream(stream, flags, 0, 0); });
  FAKE(cuStreamCreateWithPriority,
       [](CUstream* stream, unsigned flags, int priority) { create_stream(stream, flags, priority, 0); });
  FAKE(cuStreamDestroy, [](CUstream stream) {
    drain(stream);
    gpu().queues.erase(&gpu().queue(stream));
    gpu().destroy(stream);
  });
  FAKE(cuStreamSynchronize, [](CUstream stream) { return drain(stream); });
  FAKE(cuStreamQuery, [](CUstream stream) {
    gpu().run_some();
    return gpu().queue(stream).operations.empty() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
  FAKE(cuStreamWaitEvent, [](CUstream stream, CUevent event, auto) {
    const auto& happened = gpu().get<FakeGpu::Event>(event).happened;
    if (!happened) gpu().misuses.emplace_back("a wait for an event that was never recorded");
    gpu().enqueue(stream, {.needs = happened});
  });
  FAKE(cuEventCreate, [](CUevent* event, auto) { create<FakeGpu::Event>(event, "event"); });
  FAKE(cuEventDestroy, [](CUevent event) { gpu().destroy(event); });
  FAKE(cuEventRecord, [](CUevent event, CUstream stream) {
    if (gpu().queue(stream).capture) gpu().misuses.emplace_back("an event in a capture");
    const auto happened = gpu().get<FakeGpu::Event>(event).happened = std::make_shared<bool>(false);
    gpu().enqueue(stream, {[happened] { *happened = true; }});
  });
  FAKE(cuEventQuery, [](CUevent event) {
    gpu().run_some();
    return *gpu().get<FakeGpu::Event>(event).happened ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
  FAKE(cuEventSynchronize,
       [](CUevent event) { return wait_until([&] { return *gpu().get<FakeGpu::Event>(event).happened; }); });
  FAKE(cuEventElapsedTime, [](float* milliseconds, auto...) { *milliseconds = gpu().kernel_milliseconds; });
}

void release(CUdeviceptr address) {
  if (gpu().blocks.erase(address) == 0) gpu().misuses.emplace_back("freed memory twice");
}

void define_memory(Driver& table) {
  FAKE(cuMemPoolCreate, [](CUmemoryPool* pool, auto) { create<int>(pool, "pool"); });
  FAKE(cuMemPoolDestroy, [](CUmemoryPool pool) { gpu().destroy(pool); });
  FAKE(cuMemPoolSetAttribute, [](auto...) {});
  FAKE(cuMemAllocFromPoolAsync, [](CUdeviceptr* address, std::size_t bytes, auto...) {
    void* start = nullptr;
    const CUresult status = gpu().allocate(&start, bytes, false);
    *address = reinterpret_cast<CUdeviceptr>(start);
    return status;
  });
  FAKE(cuMemFreeAsync, [](CUdeviceptr address, auto) { release(address); });
  FAKE(cuMemGetInfo,
       [](std::size_t* free, std::size_t* total) { *free = 0, *total = FakeGpu::memory_bytes; });
  FAKE(cuMemHostAlloc,
       [](void** address, std::size_t bytes, auto) { return gpu().allocate(address, bytes, true); });
  FAKE(cuMemFreeHost, [](void* address) { release(reinterpret_cast<CUdeviceptr>(address)); });
  FAKE(cuPointerGetAttributes, [](auto, auto, void** values, CUdeviceptr address) {
    const FakeGpu::Block* block = gpu().block_at(address, 1);
    if (block == nullptr) return;
    *static_cast<unsigned*>(values[0]) = block->pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    *static_cast<CUdeviceptr*>(values[1]) = address;
    *static_cast<CUdeviceptr*>(values[2]) = reinterpret_cast<CUdeviceptr>(block->bytes.data());
    *static_cast<std::size_t*>(values[3]) = block->bytes.size();
  });
  FAKE(cuMemcpyAsync, [](CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
    gpu().enqueue(stream, {gpu().copy(to, from, bytes)});
  });
  FAKE(cuMemsetD8Async, [](CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
    gpu().enqueue(stream, {gpu().fill(to, value, bytes)});
  });
}

FakeGpu::Function& function_at(CUfunction function) {
  return *reinterpret_cast<FakeGpu::Function*>(function);
}

void define_kernels(Driver& table) {
  FAKE(cuModuleLoadData, [](CUmodule* module, const void* image) {
    create<FakeGpu::Image>(module, "module");
    gpu().get<FakeGpu::Image>(*module).twin = gpu().twin_layout(image);
  });
  // These only stand for a kernel's variables, which are those of its build for the host.
  FAKE(cuModuleGetGlobal, [](CUdeviceptr* address, std::size_t* size, CUmodule module, const char* symbol) {
    CUdeviceptr& own = gpu().get<FakeGpu::Image>(module).variables[symbol];
    *size = 64;
    if (own == 0) gpu().allocate(reinterpret_cast<void**>(&own), *size, false);
    *address = own;
  });
  FAKE(cuModuleUnload, [](CUmodule module) {
    for (const auto& [symbol, address] : gpu().get<FakeGpu::Image>(module).variables)
      gpu().blocks.erase(address);
    gpu().destroy(module);
  });
  FAKE(cuModuleGetFunction, [](CUfunction* function, CUmodule module, const char* symbol) {
    auto& image = gpu().get<FakeGpu::Image>(module);
    if (std::string_view(symbol).starts_with("abreast_fused")) {
      *function = reinterpret_cast<CUfunction>(&image.functions.emplace_back(gpu().fused_function(symbol)));
      return;
    }
    *function = reinterpret_cast<CUfunction>(&image.functions.emplace_back(FakeGpu::Function{
        std::string_view(symbol).starts_with("abreast_") && !image.twin ? nullptr
                                                                        : &gpu().host_kernel(symbol),
        image.twin}));
    image.functions.back().loaded = image.functions.back().ends_a_turn =
        symbol == std::string_view("abreast_end_turn");
  });
  FAKE(cuMemsetD32Async, [](CUdeviceptr to, unsigned value, std::size_t count, CUstream stream) {
    gpu().enqueue(stream, {gpu().fill(to, value, count, sizeof value)});
  });
  FAKE(cuFuncLoad, [](CUfunction function) { function_at(function).loaded = true; });
  FAKE(cuFuncGetAttribute, [](int* value, CUfunction_attribute which, CUfunction function) {
    *value = which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
                 ? static_cast<int>(function_at(function).host->max_threads)
                 : 0;
  });
  FAKE(cuFuncSetAttribute, [](auto...) {});
  FAKE(cuLaunchKernel,
       [](CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
          unsigned shared, CUstream stream, void** parameters, auto) {
         ++gpu().queue(stream).launches;
         gpu().enqueue(stream, {gpu().launch({function, gx, gy, gz, bx, by, bz, shared, parameters, nullptr,
                                              nullptr, nullptr})});
       });
}

// A node's handle is its number plus one.
std::size_t number_of(CUgraphNode node) { return reinterpret_cast<std::size_t>(node) - 1; }

void add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
              FakeGpu::Action action) {
  auto& nodes = gpu().get<Nodes>(graph);
  nodes.push_back({std::move(action), {}});
  for (CUgraphNode earlier : std::span(after, count)) nodes.back().follows.push_back(number_of(earlier));
  *node = reinterpret_cast<CUgraphNode>(nodes.size());
}

void define_graphs(Driver& table) {
  FAKE(cuGraphCreate, [](CUgraph* graph, auto) { create<Nodes>(graph, "graph"); });
  FAKE(cuGraphDestroy, [](CUgraph graph) { gpu().destroy(graph); });
  FAKE(cuGraphGetNodes,
       [](CUgraph graph, auto, std::size_t* count) { *count = gpu().get<Nodes>(graph).size(); });
  FAKE(cuGraphNodeGetType, [](auto, CUgraphNodeType* type) { *type = CU_GRAPH_NODE_TYPE_MEMSET; });
  FAKE(cuGraphKernelNodeSetAttribute, [](auto...) {});
  FAKE(cuGraphAddEmptyNode, [](auto... place) { add_node(place..., nullptr); });
  FAKE(cuGraphAddKernelNode,
       [](auto node, auto graph, auto after, auto count, const CUDA_KERNEL_NODE_PARAMS* launch) {
         add_node(node, graph, after, count, gpu().launch(*launch));
       });
  FAKE(cuGraphAddMemcpyNode, [](auto node, auto graph, auto after, auto count, const CUDA_MEMCPY3D* copy,
                                auto) {
    add_node(node, graph, after, count, gpu().copy(copy->dstDevice, copy->srcDevice, copy->WidthInBytes));
  });
  FAKE(cuGraphAddMemsetNode, [](auto node, auto graph, auto after, auto count,
                                const CUDA_MEMSET_NODE_PARAMS* fill, auto) {
    add_node(node, graph, after, count, gpu().fill(fill->dst, fill->value, fill->width, fill->elementSize));
  });
  FAKE(cuGraphAddChildGraphNode, [](auto node, auto graph, auto after, auto count, CUgraph child) {
    add_node(node, graph, after, count, gpu().replay(gpu().get<Nodes>(child)));
  });
  FAKE(cuGraphInstantiateWithFlags, [](CUgraphExec* executable, CUgraph graph, auto) {
    create<Nodes>(executable, "executable graph");
    gpu().get<Nodes>(*executable) = gpu().get<Nodes>(graph);
  });
  FAKE(cuGraphExecDestroy, [](CUgraphExec executable) { gpu().destroy(executable); });
  FAKE(cuGraphExecKernelNodeSetParams,
       [](CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* launch) {
         gpu().get<Nodes>(executable).at(number_of(node)).action = gpu().launch(*launch);
       });
  FAKE(cuGraphExecMemcpyNodeSetParams,
       [](CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D* copy, auto) {
         gpu().get<Nodes>(executable).at(number_of(node)).action =
             gpu().copy(copy->dstDevice, copy->srcDevice, copy->WidthInBytes);
       });
  FAKE(cuGraphExecMemsetNodeSetParams,
       [](CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill, auto) {
         gpu().get<Nodes>(executable).at(number_of(node)).action =
             gpu().fill(fill->dst, fill->value, fill->width, fill->elementSize);
       });
  FAKE(cuGraphConditionalHandleCreate, [](CUgraphConditionalHandle* handle, auto...) { *handle = 1; });
  // Only a WHILE node. Its body goes with the last copy of it.
  FAKE(cuGraphAddNode, [](auto node, auto graph, auto after, auto, auto count, CUgraphNodeParams* loop) {
    const std::shared_ptr<CUgraph> body(new CUgraph,
                                        [](CUgraph* each) { gpu().destroy(*each), delete each; });
    create<Nodes>(body.get(), "loop's body");
    loop->conditional.phGraph_out = body.get();
    add_node(node, graph, after, count, [body] {
      for (gpu().loops_again = true; gpu().loops_again;) gpu().replay(gpu().get<Nodes>(*body))();
    });
  });
  FAKE(cuGraphLaunch, [](CUgraphExec executable, CUstream stream) {
    ++gpu().queue(stream).launches;
    gpu().enqueue(stream, {gpu().replay(gpu().get<Nodes>(executable))});
  });
}

struct UserObject {
  std::shared_ptr<void> reference;
};

void define_captures(Driver& table) {
  FAKE(cuStreamBeginCapture, [](CUstream stream, CUstreamCaptureMode mode) {
    FakeGpu::Queue& queue = gpu().queue(stream);
    queue.capture.emplace();
    queue.capture_number = ++gpu().captures_begun;
    queue.captures_globally = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  });
  FAKE(cuStreamEndCapture, [](CUstream stream, CUgraph* graph) {
    create<Nodes>(graph, "graph");
    gpu().get<Nodes>(*graph) = *std::exchange(gpu().queue(stream).capture, std::nullopt);
  });
  table.cuStreamIsCapturing = [](CUstream stream, CUstreamCaptureStatus* status) {
    const std::lock_guard lock(gpu().mutex);
    *status = gpu().queue(stream).capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  };
  // Until its capture ends, a graph goes by its stream's handle.
  FAKE(cuStreamGetCaptureInfo,
       [](CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* number, CUgraph* graph, auto...) {
         *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
         *number = gpu().queue(stream).capture_number;
         *graph = reinterpret_cast<CUgraph>(stream);
       });
  FAKE(cuUserObjectCreate, [](CUuserObject* object, void* data, CUhostFn destroy, auto...) {
    create<UserObject>(object, "user object");
    gpu().get<UserObject>(*object).reference = {data, destroy};
  });
  FAKE(cuUserObjectRelease, [](CUuserObject object, auto) { gpu().destroy(object); });
  // As a node that does nothing, so that every copy of the graph and every replay keeps it.
  FAKE(cuGraphRetainUserObject, [](CUgraph graph, CUuserObject object, auto...) {
    gpu().enqueue(reinterpret_cast<CUstream>(graph), {[kept = gpu().get<UserObject>(object).reference] {}});
  });
}

}  // namespace

const Driver& FakeGpu::driver() {
  static const Driver table = [] {
    Driver made;
    for (const auto part : {define_context, define_shares, define_streams, define_memory, define_kernels,
                            define_graphs, define_captures})
      part(made);
    return made;
  }();
  return table;
}

}  // namespace abreast::testing
