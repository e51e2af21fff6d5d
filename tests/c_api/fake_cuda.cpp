// FakeGpu as a library that stands in for libcuda.so.1, with what it takes to read a captured launch.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string_view>
#include <utility>

#include "support/fake_gpu.hpp"

namespace abreast::testing {
namespace {

using detail::Driver;
using detail::Parameter;

// library.ptx for the host. Kernels run one at a time here, so `meet` does not wait.
constexpr const char* library_source = R"(
struct State { void* flag; unsigned seed; };
struct Vector { unsigned* data; long long bytes, size, length; };
extern "C" __global__ void mix(State, Vector to, Vector from, unsigned k) {
  const long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < to.length) to.data[i] = 3 * to.data[i] + k * from.data[i];
}
extern "C" __global__ void draw(State state, Vector to, unsigned index) {
  if (index < to.length) to.data[index] = state.seed; else *(int*)state.flag = 1;
}
extern "C" __global__ void meet(int* mine, int* theirs, long long, int* out) { *mine = 1, *out = *theirs; }

// For the stand-in for CuPy.
struct Padded { float* data; long long size, unused; };
struct Philox { unsigned long long seed, offset; };
extern "C" __global__ void combine(Padded out, const float* x, float a, const float* y, float b, float c) {
  if (threadIdx.x < out.size) out.data[threadIdx.x] = a * x[threadIdx.x] + b * y[threadIdx.x] + c;
}
extern "C" __global__ void add_to(float* to, float amount) { to[threadIdx.x] += amount; }
extern "C" __global__ void add_from(float* to, const float* from) { to[threadIdx.x] += from[threadIdx.x]; }
struct To { float* at; };
extern "C" __global__ void add_through(float* own, To to) { *own = *to.at += 1; }
extern "C" __global__ void add_to_last(float* to) { to[3] += 1; }
extern "C" __global__ void philox(float* out, Philox state) { *out = state.seed + state.offset; }
extern "C" __global__ void at_distance(Padded from) { from.data[from.size] = *from.data; })";

constexpr const char* mix_symbol = "_Z3mix13CuDeviceArrayI5Int32Li1ELi1EES1_S0_";

// Misuses fail the program at its end, after the runtime's own exit handler.
FakeGpu& gpu() {
  static FakeGpu* const instance = [] {
    std::atexit([] {
      for (const std::string& misuse : gpu().violations())
        std::fprintf(stderr, "Misuse: %s\n", misuse.c_str());
      if (!gpu().violations().empty()) std::_Exit(EXIT_FAILURE);
    });
    // The tests of NCCL name a file of other kernels.
    const char* const file = std::getenv("FAKE_GPU_SOURCE");
    if (file == nullptr) return new FakeGpu({.text = library_source});
    auto* const made = new FakeGpu({.text = (std::ostringstream() << std::ifstream(file).rdbuf()).str()});
    made->run_by_itself();
    return made;
  }();
  return *instance;
}

const Driver& inner() { return FakeGpu::driver(); }

const detail::KernelDescription& description_of(CUfunction function) {
  return reinterpret_cast<FakeGpu::Function*>(function)->host->description;
}

// A captured launch, with its arguments in the form that they were given.
struct KernelNode {
  CUDA_KERNEL_NODE_PARAMS launch{};
  std::vector<std::byte> packed{};
  std::size_t size = 0;
  std::vector<void*> parameters{};
  std::vector<void*> extra{};
};

// The last launch of each capture, by its stream and then by its graph.
std::map<void*, std::unique_ptr<KernelNode>>& kernel_nodes() {
  static auto* const nodes = new std::map<void*, std::unique_ptr<KernelNode>>;
  return *nodes;
}

// The streams whose captures were invalidated, and have not ended.
std::set<CUstream>& spoilt() {
  static auto* const streams = new std::set<CUstream>;
  return *streams;
}

CUresult spoil(CUstream stream) {
  spoilt().insert(stream);
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult launch_kernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                       unsigned bz, unsigned shared, CUstream stream, void** parameters, void** extra) {
  const std::lock_guard lock(gpu().mutex);
  if (!gpu().queue(stream).capture)
    return inner().cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra);
  if (spoilt().contains(stream)) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;

  const detail::Signature& signature = description_of(function).signature;
  auto node = std::make_unique<KernelNode>();
  node->packed.resize(node->size = signature.size);
  if (extra != nullptr) std::memcpy(node->packed.data(), extra[1], node->size);
  for (const Parameter& parameter : signature.parameters) {
    void* const place = node->parameters.emplace_back(&node->packed[parameter.offset]);
    if (extra == nullptr) std::memcpy(place, *parameters++, parameter.size);
  }
  node->extra = {CU_LAUNCH_PARAM_BUFFER_SIZE, &node->size, CU_LAUNCH_PARAM_BUFFER_POINTER,
                 node->packed.data(), CU_LAUNCH_PARAM_END};
  node->launch = {function, gx, gy, gz, bx, by, bz, shared, nullptr, nullptr, nullptr, nullptr};
  (extra != nullptr ? node->launch.extra : node->launch.kernelParams) =
      (extra != nullptr ? node->extra : node->parameters).data();
  kernel_nodes()[stream] = std::move(node);
  gpu().enqueue(stream, {});
  return CUDA_SUCCESS;
}

void add_captures(Driver& table) {
  table.cuLaunchKernel = launch_kernel;
  table.cuStreamEndCapture = [](CUstream stream, CUgraph* graph) {
    const std::lock_guard lock(gpu().mutex);
    const CUresult status = inner().cuStreamEndCapture(stream, graph);
    kernel_nodes()[*graph] = std::move(kernel_nodes()[stream]);
    if (spoilt().erase(stream) == 0) return status;
    inner().cuGraphDestroy(std::exchange(*graph, nullptr));
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  };
  table.cuGraphGetNodes = [](CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
    const std::lock_guard lock(gpu().mutex);
    if (nodes != nullptr) *nodes = reinterpret_cast<CUgraphNode>(kernel_nodes()[graph].get());
    return inner().cuGraphGetNodes(graph, nullptr, count);
  };
  table.cuGraphNodeGetType = [](CUgraphNode node, CUgraphNodeType* type) {
    *type = node != nullptr ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_MEMSET;
    return CUDA_SUCCESS;
  };
  table.cuGraphKernelNodeGetParams = [](CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* launch) {
    *launch = reinterpret_cast<KernelNode*>(node)->launch;
    return CUDA_SUCCESS;
  };
  table.cuGraphKernelNodeGetAttribute = [](CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue* value) {
    *value = {};
    return CUDA_SUCCESS;
  };
  table.cuModuleGetFunction = [](CUfunction* function, CUmodule module, const char* symbol) {
    return inner().cuModuleGetFunction(function, module,
                                       std::strcmp(symbol, mix_symbol) == 0 ? "mix" : symbol);
  };
  table.cuFuncGetName = [](const char** name, CUfunction function) {
    const std::string& own = description_of(function).name;
    *name = own == "mix" ? mix_symbol : own.c_str();
    return CUDA_SUCCESS;
  };
  table.cuFuncGetParamInfo = [](CUfunction function, std::size_t index, std::size_t* offset,
                                std::size_t* size) {
    const std::vector<Parameter>& parameters = description_of(function).signature.parameters;
    if (index >= parameters.size()) return CUDA_ERROR_INVALID_VALUE;
    *offset = parameters[index].offset;
    *size = parameters[index].size;
    return CUDA_SUCCESS;
  };
}

// What a capture forbids to every thread, even a relaxed one. collision_test.c holds a real driver to the
// same.
void add_collisions(Driver& table) {
  table.cuStreamSynchronize = [](CUstream stream) {
    if (const std::lock_guard lock(gpu().mutex); gpu().queue(stream).capture) return spoil(stream);
    return inner().cuStreamSynchronize(stream);
  };
  table.cuCtxSynchronize = [] {
    const std::lock_guard lock(gpu().mutex);
    CUresult status = CUDA_SUCCESS;
    for (FakeGpu::Queue* queue : gpu().queues) {
      if (queue->capture) status = spoil(reinterpret_cast<CUstream>(queue));
    }
    const auto is_idle = [](const FakeGpu::Queue* queue) { return queue->operations.empty(); };
    if (status == CUDA_SUCCESS) gpu().run_until([&] { return std::ranges::all_of(gpu().queues, is_idle); });
    return status;
  };
  table.cuMemFreeAsync = [](CUdeviceptr address, CUstream stream) {
    const std::lock_guard lock(gpu().mutex);
    return gpu().queue(stream).capture ? CUDA_ERROR_INVALID_VALUE : inner().cuMemFreeAsync(address, stream);
  };
}

Driver library_table() {
  gpu();
  Driver table = inner();
  add_captures(table);
  add_collisions(table);
  // Another library's streams may block, and its memory is from no pool.
  table.cuStreamCreate = [](CUstream* stream, unsigned) {
    return inner().cuStreamCreate(stream, CU_STREAM_NON_BLOCKING);
  };
  table.cuMemAlloc = [](CUdeviceptr* address, std::size_t bytes) {
    return inner().cuMemAllocFromPoolAsync(address, bytes, nullptr, nullptr);
  };
  table.cuMemFree = [](CUdeviceptr address) {
    const std::lock_guard lock(gpu().mutex);
    const auto is_idle = [](const FakeGpu::Queue* queue) { return queue->operations.empty(); };
    gpu().run_until(
        [&] { return std::ranges::all_of(gpu().queues, is_idle) && is_idle(&gpu().queue(nullptr)); });
    return gpu().blocks.erase(address) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  };
  return table;
}

// Tells the fake CUPTI, if that is loaded, with the parameters laid out as in a struct.
template <auto Field, class... Parameters>
void* reported(CUresult (*function)(Parameters...), const char* name) {
  static const auto inner_function = function;
  static const char* const own_name = name;
  if (function == nullptr) return nullptr;
  return reinterpret_cast<void*>(+[](Parameters... given) {
    alignas(8) std::array<std::byte, 8 * sizeof...(Parameters) + 1> packed{};
    std::size_t end = 0;
    [[maybe_unused]] const auto pack = [&]<class Value>(Value value) {
      const auto bytes = std::bit_cast<std::array<std::byte, alignof(Value)>>(value);
      end = (end + bytes.size() - 1) / bytes.size() * bytes.size();
      std::ranges::copy(bytes, &packed[end]);
      end += bytes.size();
    };
    (pack(given), ...);
    static const auto report =
        reinterpret_cast<void (*)(const char*, void*, CUresult*)>(dlsym(RTLD_DEFAULT, "report_call"));
    if (report != nullptr) report(own_name, &packed, nullptr);
    CUresult status = inner_function(given...);
    if (report != nullptr) report(own_name, &packed, &status);
    return status;
  });
}

CUresult not_supported() { return CUDA_ERROR_NOT_SUPPORTED; }

void* function_named(std::string_view name) {
  static const Driver table = library_table();
  std::map<std::string_view, void*> functions;
#define ABREAST_LIST(function) functions[#function] = reported<&Driver::function>(table.function, #function);
  ABREAST_DRIVER_FUNCTIONS(ABREAST_LIST)
  ABREAST_LATER_FUNCTIONS(ABREAST_LIST)
#undef ABREAST_LIST
  return functions[name] != nullptr ? functions[name] : reinterpret_cast<void*>(not_supported);
}

}  // namespace
}  // namespace abreast::testing

// For the pretended NCCL: queues work that is tried until it says that it is done.
void pretend_a_waiting_kernel(CUstream stream, const std::function<bool()>& try_to_finish) {
  using abreast::testing::gpu;
  const std::lock_guard lock(gpu().mutex);
  gpu().enqueue(stream, {[try_to_finish] {
                  while (!try_to_finish()) {
                    if (!gpu().run_one()) gpu().pause();
                  }
                }});
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** address, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  *address = abreast::testing::function_named(name);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
