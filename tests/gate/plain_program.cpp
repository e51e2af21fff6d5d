#include "gate/plain_program.hpp"

#include <gmock/gmock.h>

#include <cstring>

namespace abreast::testing {
namespace {

using namespace detail;

const Source source(R"(
  struct Pair { unsigned* to; const unsigned* from; };
  #define PLACE (blockIdx.x * blockDim.x + threadIdx.x)
  extern "C" {
  __global__ void bump(unsigned* to, unsigned n) { to[PLACE] = to[PLACE] * 3 + n; }
  __global__ void mix(unsigned* to, const unsigned* from, unsigned n) { to[PLACE] = to[PLACE] * 5 + from[PLACE] + n; }
  __global__ void by_pair(Pair pair, unsigned n) { pair.to[PLACE] = pair.to[PLACE] * 7 + (pair.from[PLACE] ^ n); }
  __global__ void follow(unsigned** table, unsigned n) { (*table)[PLACE] = (*table)[PLACE] * 9 + n; }
  __global__ void count(unsigned* to, unsigned n) { atomicAdd(to, n); }
  __global__ void backward(unsigned* end, unsigned n) { end[-1 - int(PLACE)] = end[-1 - int(PLACE)] * 11 + n; }
  })");
constexpr std::array symbols{"bump", "mix", "by_pair", "follow", "count", "backward", "mix"};

FakeGpu& fake() { return *FakeGpu::instance; }
const Driver& inner() { return FakeGpu::driver(); }
CUcontext only_context() { return reinterpret_cast<CUcontext>(1); }

const KernelDescription& description_of(CUfunction function) {
  return reinterpret_cast<FakeGpu::Function*>(function)->host->description;
}

// Only the program's thread has one, so the gate's thread cannot use it by mistake.
thread_local CUstream own_default_stream = nullptr;
CUstream meant(CUstream stream) {
  EXPECT_TRUE(stream != CU_STREAM_PER_THREAD || own_default_stream != nullptr);
  return stream == CU_STREAM_PER_THREAD ? own_default_stream : stream;
}

void finish_all() {
  const std::lock_guard lock(fake().mutex);
  fake().run_until([] {
    return std::ranges::all_of(fake().queues, [](const auto* each) { return each->operations.empty(); });
  });
}

CUresult describe_pointer(unsigned count, CUpointer_attribute* attributes, void** values,
                          CUdeviceptr address) {
  const std::lock_guard lock(fake().mutex);
  const FakeGpu::Block* block = fake().block_at(address, 1);
  for (unsigned each = 0; each < count && block != nullptr; ++each) {
    const auto give = [&](CUpointer_attribute which, auto value) {
      if (attributes[each] == which) std::memcpy(values[each], &value, sizeof value);
    };
    const CUdeviceptr start =
        address - (address - reinterpret_cast<CUdeviceptr>(block->bytes.data())) % PlainProgram::array_bytes;
    give(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_MEMORYTYPE_DEVICE);
    give(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
    give(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 1);
    for (const auto which : {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR})
      give(which, start);
    for (const auto which : {CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_MAPPING_SIZE})
      give(which, PlainProgram::array_bytes);
  }
  return CUDA_SUCCESS;
}

// The questions that only the gate asks.
void add_questions(Driver& table) {
  table.cuCtxGetCurrent = [](CUcontext* context) {
    return *context = FakeGpu::context_depth != 0 ? only_context() : nullptr, CUDA_SUCCESS;
  };
  table.cuCtxGetDevice = [](CUdevice* device) { return *device = 0, CUDA_SUCCESS; };
  table.cuCtxGetFlags = [](unsigned* flags) { return *flags = 0, CUDA_SUCCESS; };
  table.cuCtxGetId = [](CUcontext, unsigned long long* id) { return *id = 1, CUDA_SUCCESS; };
  table.cuStreamGetCtx = [](CUstream, CUcontext* context) { return *context = only_context(), CUDA_SUCCESS; };
  table.cuStreamGetPriority = [](CUstream stream, int* priority) {
    const std::lock_guard lock(fake().mutex);
    return *priority = fake().queue(stream).priority, CUDA_SUCCESS;
  };
  table.cuPointerGetAttributes = describe_pointer;
  table.cuFuncGetName = [](const char** name, CUfunction function) {
    return *name = description_of(function).name.c_str(), CUDA_SUCCESS;
  };
  table.cuFuncGetParamInfo = [](CUfunction function, std::size_t index, std::size_t* offset,
                                std::size_t* size) {
    const std::vector<Parameter>& parameters = description_of(function).signature.parameters;
    if (index >= parameters.size()) return CUDA_ERROR_INVALID_VALUE;
    return *offset = parameters[index].offset, *size = parameters[index].size, CUDA_SUCCESS;
  };
  table.cuFuncGetAttribute = [](int* value, CUfunction_attribute which, CUfunction function) {
    return reinterpret_cast<FakeGpu::Function*>(function)->host != nullptr
               ? inner().cuFuncGetAttribute(value, which, function)
               : (*value = 0, CUDA_SUCCESS);
  };
}

const Driver& driver() {
  static const Driver table = [] {
    Driver made = inner();
    add_questions(made);
    // It claims that the GPU is idle, on which no result may depend.
    made.cuCtxRecordEvent = [](CUcontext, CUevent event) {
      const std::lock_guard lock(fake().mutex);
      return fake().get<FakeGpu::Event>(event).happened = std::make_shared<bool>(true), CUDA_SUCCESS;
    };
    made.cuEventRecord = [](CUevent event, CUstream stream) {
      return inner().cuEventRecord(event, meant(stream));
    };
    made.cuStreamWaitEvent = [](CUstream stream, CUevent event, unsigned flags) {
      return inner().cuStreamWaitEvent(meant(stream), event, flags);
    };
    made.cuMemcpyAsync = [](CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
      return inner().cuMemcpyAsync(to, from, bytes, meant(stream));
    };
    made.cuMemsetD32Async = [](CUdeviceptr to, unsigned value, std::size_t count, CUstream stream) {
      return inner().cuMemsetD32Async(to, value, count, meant(stream));
    };
    made.cuLaunchKernel = [](CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                             unsigned by, unsigned bz, unsigned shared, CUstream stream, void** parameters,
                             void** extra) {
      return inner().cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, meant(stream), parameters,
                                    extra);
    };
    return made;
  }();
  return table;
}

}  // namespace

PlainProgram::PlainProgram(bool has_gate, int slowness) : gpu(source) {
  driver().cuCtxPushCurrent(only_context());
  if (has_gate)
    gate_.emplace(driver(), tally, gate::Surroundings{.assembler = assembler_, .slowness = slowness});
  own_default_stream = make_stream(CU_STREAM_DEFAULT);
  load_modules();
}

PlainProgram::~PlainProgram() {
  synchronise();
  unload_modules();
  gate_.reset();
  for (const CUdeviceptr array : arrays_) driver().cuMemFreeAsync(array, nullptr);
  for (CUstream stream : streams_) driver().cuStreamDestroy(stream);
  driver().cuCtxPopCurrent(nullptr);
  EXPECT_THAT(gpu.violations(), ::testing::IsEmpty());
  EXPECT_THAT(gpu.leaks(), ::testing::IsEmpty());
}

void PlainProgram::load_modules() {
  static const std::string ptx = compile_module(source, {}, {90, 13000}, DiskCache::from_environment()).ptx;
  for (CUmodule& module : modules_) driver().cuModuleLoadData(&module, ptx.c_str());
  if (gate_) gate_->code.note_loaded(modules_[0], ptx.c_str());
  for (std::size_t kernel = 0; kernel < kernels; ++kernel) {
    CUmodule module = modules_[kernel == hidden ? 1 : 0];
    driver().cuModuleGetFunction(&functions_[kernel], module, symbols[kernel]);
    driver().cuFuncLoad(functions_[kernel]);
    if (gate_) gate_->code.note_part(functions_[kernel], module);
  }
  driver().cuEventCreate(&event_, 0);
  if (gate_) gate_->note_event(event_, 0);
}

void PlainProgram::unload_modules() {
  for (CUmodule module : modules_) {
    prepare_for("cuModuleUnload", module);
    driver().cuModuleUnload(module);
  }
  driver().cuEventDestroy(event_);
}

void PlainProgram::reload_the_module() {
  synchronise();
  unload_modules();
  load_modules();
}

void PlainProgram::prepare_for(std::string_view name, void* first_argument) {
  EXPECT_EQ(gate_ ? gate_->prepare_for(name, calls::function_named(name), first_argument) : CUDA_SUCCESS,
            CUDA_SUCCESS);
}

CUdeviceptr PlainProgram::allocate() {
  prepare_for("cuMemAlloc");
  driver().cuMemAllocFromPoolAsync(&arrays_.emplace_back(), array_bytes, nullptr, nullptr);
  return arrays_.back();
}

CUdeviceptr PlainProgram::allocate_neighbours() {
  prepare_for("cuMemAlloc");
  driver().cuMemAllocFromPoolAsync(&arrays_.emplace_back(), 2 * array_bytes, nullptr, nullptr);
  return arrays_.back();
}

void PlainProgram::free(CUdeviceptr array) {
  prepare_for("cuMemFree");
  finish_all();
  std::erase(arrays_, array);
  driver().cuMemFreeAsync(array, nullptr);
}

CUdeviceptr PlainProgram::table_of(CUdeviceptr array) {
  const CUdeviceptr table = allocate();
  const std::lock_guard lock(gpu.mutex);
  std::memcpy(reinterpret_cast<void*>(table), &array, sizeof array);
  return table;
}

CUstream PlainProgram::make_stream(unsigned flags, int priority) {
  driver().cuStreamCreateWithPriority(&streams_.emplace_back(), flags, priority);
  return streams_.back();
}

void PlainProgram::launch(Kernel kernel, CUstream stream, CUdeviceptr to, CUdeviceptr from, unsigned number,
                          unsigned blocks) {
  std::array pair{to, from};
  std::array<void*, 3> parameters{pair.data(), &number, &number};
  if (kernel == mix || kernel == hidden) parameters[1] = &from;
  submit({gate::LaunchCall{functions_[kernel], {blocks, 1, 1}, {4, 1, 1}, 0, parameters.data()}, stream});
}

void PlainProgram::submit(const gate::Call& call) {
  EXPECT_EQ(testing::submit(gate_, driver(), call), CUDA_SUCCESS);
}

void PlainProgram::order(CUstream earlier, CUstream later) {
  submit({gate::RecordCall{event_}, earlier});
  submit({gate::WaitCall{event_}, later});
}

void PlainProgram::synchronise(CUstream stream) {
  prepare_for("cuStreamSynchronize");
  driver().cuStreamSynchronize(meant(stream));
}

void PlainProgram::synchronise() {
  prepare_for("cuCtxSynchronize");
  finish_all();
}

std::vector<unsigned> PlainProgram::read(CUdeviceptr array) {
  const std::lock_guard lock(gpu.mutex);
  const auto* words = reinterpret_cast<const unsigned*>(array);
  return {words, words + 8};
}

}  // namespace abreast::testing
