#include "gate/logging_driver.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <mutex>
#include <span>
#include <utility>

namespace abreast::testing::logging_driver {
namespace {

constexpr CUdeviceptr first_byte = 0x10000;
constexpr std::size_t memory_bytes = 0x10000;

struct State {
  std::vector<std::string> log{};
  bool has_memory = true;
  int most_shared_bytes = 0;
  unsigned failing_argument = ~0U;
};

std::mutex& mutex = *new std::mutex;
State& state = *new State;
thread_local std::array<CUcontext, 8> contexts{};
thread_local std::size_t depth = 0;

std::uintptr_t number_of(const void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

// `is_valid` runs under the lock.
template <class Check>
CUresult logged(CUstream stream, const std::string& call, const Check& is_valid) {
  for (const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(2);
       std::chrono::steady_clock::now() < end;) {
  }
  const std::lock_guard lock(mutex);
  const std::uintptr_t context = number_of(contexts[depth]);
  if (context == 0 || (number_of(stream) > 2 && number_of(stream) / 100 != context))
    return CUDA_ERROR_INVALID_CONTEXT;
  if (!is_valid()) return CUDA_ERROR_INVALID_VALUE;
  state.log.push_back(
      fmt::format("{} on {} in {}", call, stream == CU_STREAM_LEGACY ? 0 : number_of(stream), context));
  return CUDA_SUCCESS;
}

CUresult logged(CUstream stream, const std::string& call) {
  return logged(stream, call, [] { return true; });
}

bool is_memory(CUdeviceptr address, std::size_t bytes) {
  return state.has_memory && address >= first_byte && address + bytes <= first_byte + memory_bytes;
}

CUresult launch(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                unsigned bz, unsigned shared, CUstream stream, void** parameters, void** extra) {
  std::vector<unsigned> arguments(number_of(function) - 1);
  for (std::size_t index = 0; index < arguments.size(); ++index)
    arguments[index] = extra != nullptr ? static_cast<unsigned*>(extra[1])[index]
                                        : *static_cast<unsigned*>(parameters[index]);
  return logged(stream,
                fmt::format("launch {} {} {} {} {} {} {} ({})", gx, gy, gz, bx, by, bz, shared,
                            fmt::join(arguments, " ")),
                [&] {
                  return gx != 0 && gy <= UINT16_MAX && bx <= 1024 &&
                         std::cmp_less_equal(shared, state.most_shared_bytes) &&
                         (arguments.empty() || arguments[0] != state.failing_argument);
                });
}

CUresult describe_pointer(unsigned count, CUpointer_attribute* attributes, void** values,
                          CUdeviceptr address) {
  const std::lock_guard lock(mutex);
  for (unsigned each = 0; each < count && is_memory(address, 1); ++each) {
    const CUpointer_attribute which = attributes[each];
    if (which == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
      *static_cast<unsigned*>(values[each]) = CU_MEMORYTYPE_DEVICE;
    if (which == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) *static_cast<CUdeviceptr*>(values[each]) = address;
    if (which == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR || which == CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR)
      *static_cast<CUdeviceptr*>(values[each]) = first_byte;
    if (which == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *static_cast<std::size_t*>(values[each]) = memory_bytes;
    if (which == CU_POINTER_ATTRIBUTE_MAPPING_SIZE)
      *static_cast<std::size_t*>(values[each]) = 2 * memory_bytes;
  }
  return CUDA_SUCCESS;
}

void add_questions(detail::Driver& driver) {
  driver.cuDriverGetVersion = [](int* version) { return *version = 13000, CUDA_SUCCESS; };
  driver.cuCtxGetCurrent = [](CUcontext* context) { return *context = contexts[depth], CUDA_SUCCESS; };
  driver.cuCtxPushCurrent = [](CUcontext context) { return contexts.at(++depth) = context, CUDA_SUCCESS; };
  driver.cuCtxPopCurrent = [](CUcontext* context) { return *context = contexts.at(depth--), CUDA_SUCCESS; };
  driver.cuStreamGetCtx = [](CUstream stream, CUcontext* context) {
    return *context = handle_numbered<CUcontext>(number_of(stream) / 100), CUDA_SUCCESS;
  };
  driver.cuThreadExchangeStreamCaptureMode = [](CUstreamCaptureMode*) { return CUDA_SUCCESS; };
  driver.cuCtxGetFlags = [](unsigned* flags) { return *flags = 0, CUDA_SUCCESS; };
  driver.cuCtxGetDevice = [](CUdevice* device) { return *device = 0, CUDA_SUCCESS; };
  driver.cuDeviceGetAttribute = [](int* value, CUdevice_attribute, CUdevice) {
    return *value = 1, CUDA_SUCCESS;
  };
  driver.cuCtxGetStreamPriorityRange = [](int* low, int* high) { return *low = 0, *high = -5, CUDA_SUCCESS; };
  driver.cuFuncGetName = [](const char** name, CUfunction) { return *name = "kernel", CUDA_SUCCESS; };
  driver.cuKernelGetFunction = [](CUfunction*, CUkernel) { return CUDA_ERROR_INVALID_HANDLE; };
  driver.cuFuncGetAttribute = [](int* value, CUfunction_attribute, CUfunction) {
    return *value = 0, CUDA_SUCCESS;
  };
  driver.cuFuncGetParamInfo = [](CUfunction function, std::size_t index, std::size_t* offset,
                                 std::size_t* size) {
    *offset = 4 * index;
    *size = 4;
    return index + 1 < number_of(function) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  };
  driver.cuPointerGetAttributes = describe_pointer;
}

detail::Driver make_table() {
  detail::Driver driver;
  add_questions(driver);
  driver.cuLaunchKernel = launch;
  driver.cuLaunchKernelEx = [](const CUlaunchConfig* k, CUfunction function, void** parameters,
                               void** extra) {
    for (const CUlaunchAttribute& each : std::span(k->attrs, k->numAttrs))
      logged(k->hStream, fmt::format("priority {}", each.value.priority));
    return launch(function, k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX, k->blockDimY, k->blockDimZ,
                  k->sharedMemBytes, k->hStream, parameters, extra);
  };
  driver.cuStreamCreate = [](CUstream*, unsigned) { return logged(nullptr, "stream"); };
  driver.cuStreamCreateWithPriority = [](CUstream*, unsigned, int priority) {
    return logged(nullptr, fmt::format("stream of priority {}", priority));
  };
  driver.cuMemcpyAsync = [](CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
    return logged(stream, fmt::format("copy {} {} {}", to, from, bytes),
                  [&] { return is_memory(to, bytes) && is_memory(from, bytes); });
  };
  driver.cuMemsetD8Async = [](CUdeviceptr to, unsigned char value, std::size_t count, CUstream stream) {
    return logged(stream, fmt::format("fill {} {} {}", to, value, count),
                  [&] { return is_memory(to, count); });
  };
  driver.cuMemsetD32Async = [](CUdeviceptr to, unsigned value, std::size_t count, CUstream stream) {
    return logged(stream, fmt::format("fill words {} {} {}", to, value, count),
                  [&] { return to % 4 == 0 && is_memory(to, 4 * count); });
  };
  driver.cuEventRecord = [](CUevent event, CUstream stream) {
    return logged(stream, fmt::format("record {}", number_of(event)));
  };
  driver.cuStreamWaitEvent = [](CUstream stream, CUevent event, unsigned) {
    return logged(stream, fmt::format("wait {}", number_of(event)));
  };
  driver.cuStreamSynchronize = [](CUstream stream) { return logged(stream, "synchronise"); };
  driver.cuMemFree = [](CUdeviceptr) {
    return logged(nullptr, "free", [] { return std::exchange(state.has_memory, false); });
  };
  driver.cuMemAlloc = [](CUdeviceptr*, std::size_t) {
    return logged(nullptr, "allocate", [] { return state.has_memory = true; });
  };
  driver.cuFuncSetAttribute = [](CUfunction, CUfunction_attribute, int value) {
    return logged(nullptr, "set", [&] { return (state.most_shared_bytes = value) >= 0; });
  };
  return driver;
}

}  // namespace

const detail::Driver& table() {
  static const detail::Driver driver = make_table();
  return driver;
}

CUresult set_block_shape(int threads) {
  return logged(nullptr, fmt::format("block {}", threads), [&] { return threads <= 1024; });
}

std::vector<std::string> take_log() {
  const std::lock_guard lock(mutex);
  return std::exchange(state, {}).log;
}

std::size_t calls_logged() {
  const std::lock_guard lock(mutex);
  return state.log.size();
}

void fail_launches_of(unsigned argument) {
  const std::lock_guard lock(mutex);
  state.failing_argument = argument;
}

}  // namespace abreast::testing::logging_driver
