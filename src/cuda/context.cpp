#include "cuda/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include "system/hardware_queues.hpp"
#include "system/programs.hpp"

namespace abreast::detail::cuda {
namespace {

// After these, every call in the context fails.
constexpr std::array fatal{
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_ECC_UNCORRECTABLE,
    CUDA_ERROR_NVLINK_UNCORRECTABLE,
    CUDA_ERROR_EXTERNAL_DEVICE,
    CUDA_ERROR_CONTAINED,
    CUDA_ERROR_TENSOR_MEMORY_LEAK,
    CUDA_ERROR_CONTEXT_IS_DESTROYED,
    CUDA_ERROR_DEINITIALIZED,
};

bool primary_is_active(const Driver& driver, CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
  return active != 0;
}

}  // namespace

std::optional<PrivateContext> as_private_context(const Driver& driver, CUcontext context) {
  if (context == nullptr || driver.cuCtxPushCurrent(context) != CUDA_SUCCESS) return std::nullopt;
  CUdevice device = 0;
  CUcontext primary = nullptr;
  driver.cuCtxGetDevice(&device);
  driver.cuCtxPopCurrent(&context);
  // Retaining one that is not active would start it, which takes time and memory.
  if (primary_is_active(driver, device) && driver.cuDevicePrimaryCtxRetain(&primary, device) == CUDA_SUCCESS)
    driver.cuDevicePrimaryCtxRelease(device);
  return context != primary ? std::optional(PrivateContext{context, device}) : std::nullopt;
}

Context::Current::Current(const Context& context) : Current(context, std::nothrow) {
  context.check(status_, "making the context current");
}

Context::Current::Current(const Context& context, std::nothrow_t) noexcept
    : Current(context.driver, context.context_) {}

Context::Current::Current(const Driver& table, CUcontext handle) noexcept : driver_(table) {
  CUcontext current = nullptr;
  if (driver_.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == handle) return;
  status_ = driver_.cuCtxPushCurrent(handle);
  pushed_ = status_ == CUDA_SUCCESS;
}

Context::Current::~Current() {
  CUcontext popped = nullptr;
  if (pushed_) driver_.cuCtxPopCurrent(&popped);
}

Context::Context(const Driver& table, int ordinal, CUcontext private_context)
    : driver(table), ordinal_(ordinal), context_(private_context), is_private_(private_context != nullptr) {
  info_.id = fmt::format("cuda:{}", ordinal);
  choose_device();
  read_info();
  is_private_ ? keep_private()
              : check(driver.cuDevicePrimaryCtxRetain(&context_, device_), "starting the primary context");
}

Context::Context(const Driver& table) : driver(table), ordinal_(0), is_private_(true) {
  check(driver.cuCtxGetCurrent(&context_), "finding the context");
  check(driver.cuCtxGetDevice(&device_), "finding the context's GPU");
  info_.id = fmt::format("cuda:{}", ordinal_ = device_);
  read_info();
}

Context::~Context() {
  if (!is_private_) driver.cuDevicePrimaryCtxRelease(device_);
}

// PyCUDA lets go of its context at exit, while tasks may be in flight and arrays alive.
void Context::keep_private() {
  const Current current(*this);
  check(driver.cuCtxAttach != nullptr ? driver.cuCtxAttach(&context_, 0) : CUDA_ERROR_NOT_SUPPORTED,
        "taking up PyCUDA's context (import pycuda.autoprimaryctx in place of pycuda.autoinit)");
}

const Context* Context::find_primary() const {
  const std::lock_guard lock(finding_primary_);
  if (!primary_ && primary_is_active(driver, device_)) primary_ = std::make_unique<Context>(driver, ordinal_);
  return primary_.get();
}

void Context::choose_device() {
  const CUresult status = driver.cuInit(0);
  int count = 0;
  if (status != CUDA_ERROR_NO_DEVICE) {
    check(status, "starting the driver");
    check(driver.cuDeviceGetCount(&count), "counting GPUs");
  }
  if (count == 0) throw NoGpu("NVIDIA's driver shows no GPU.", status);
  if (ordinal_ >= count) {
    throw ArgumentError(
        fmt::format("There is no {}: the last GPU here is cuda:{}. CUDA_VISIBLE_DEVICES may hide others.",
                    info_.id, count - 1));
  }
  check(driver.cuDeviceGet(&device_, ordinal_), "choosing the GPU");
}

void Context::read_info() {
  const auto count = [&](CUdevice_attribute which) { return static_cast<std::uint32_t>(attribute(which)); };
  std::array<char, 256> name{};
  check(driver.cuDeviceGetName(name.data(), name.size() - 1, device_), "reading the GPU's name");
  check(driver.cuDriverGetVersion(&info_.driver_version), "reading the driver's version");
  check(driver.cuDeviceTotalMem(&info_.memory_bytes, device_), "reading the size of memory");
  info_.name = name.data();
  info_.is_gpu = true;
  info_.compute_capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                             attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info_.sms = count(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info_.max_threads_per_sm = count(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  info_.max_threads_per_block = count(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  info_.max_block = {count(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), count(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                     count(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)};
  info_.max_grid = {count(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), count(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                    count(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)};
  info_.max_shared_bytes = count(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  info_.concurrent_kernels = attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS) != 0;
  info_.copy_engines = count(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
  info_.float64_slowdown = count(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  info_.hardware_queues = hardware_queues_for(environment_variable(queues_variable));
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver.cuDeviceGetAttribute(&value, which, device_), "reading the GPU's attributes");
  return value;
}

void Context::fail(CUresult status, std::string_view doing, std::source_location where) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver.cuGetErrorName(status, &name);
  driver.cuGetErrorString(status, &meaning);
  const std::string error = fmt::format("{} ({})", meaning != nullptr ? meaning : "unknown error",
                                        name != nullptr ? name : std::to_string(status));

  // A fault comes from earlier work, so the call that met it would only mislead.
  if (std::ranges::find(fatal, status) != fatal.end())
    throw DeviceFault(fmt::format("{}: {}.", info_.id, error), status);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    throw OutOfMemory(fmt::format("{} ran out of memory while {}. Drop arrays that are no longer needed.",
                                  info_.id, doing));
  }
  throw DeviceError(fmt::format("{} failed while {}: {}, at {}:{}.", info_.id, doing, error,
                                std::filesystem::path(where.file_name()).filename().string(), where.line()),
                    status);
}

void throw_private_context(std::string_view what) {
  throw ArgumentError(fmt::format(
      "{} belongs to a private CUDA context, and abreast started in another. With PyCUDA, import "
      "pycuda.autoinit before the first call to abreast and push that one context in every thread, or "
      "import pycuda.autoprimaryctx in its place.",
      what));
}

OwnedStream make_stream(const Context& context, unsigned flags) {
  CUstream stream = nullptr;
  context.check(context.driver.cuStreamCreate(&stream, flags), "creating a stream");
  return {stream, {&context}};
}

OwnedEvent make_event(const Context& context, unsigned flags) {
  CUevent event = nullptr;
  context.check(context.driver.cuEventCreate(&event, flags), "creating an event");
  return {event, {&context}};
}

}  // namespace abreast::detail::cuda
