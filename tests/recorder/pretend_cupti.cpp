// CUPTI, as its headers describe it, over a GPU that only keeps time. It has a clock of its own, and keeps a
// buffer with unfinished work unless it is forced. PRETEND_CUPTI_VERSION makes it an older one.

#include <cupti.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "pretend.hpp"

namespace {

enum Function : std::uint8_t {
  launch = 1,
  copy,
  record,
  wait,
  synchronize,
  query,
  get_function,
  allocate,
  allocate_managed,
  reset,
  functions
};
constexpr std::array<const char*, functions> names{nullptr,
                                                   "cuLaunchKernel",
                                                   "cuMemcpyHtoDAsync_v2",
                                                   "cuEventRecord",
                                                   "cuStreamWaitEvent",
                                                   "cuStreamSynchronize",
                                                   "cuStreamQuery",
                                                   "cuModuleGetFunction",
                                                   "cuMemAlloc_v2",
                                                   "cuMemAllocManaged",
                                                   "cuModuleUnload"};
constexpr std::uint64_t first_address = 0x7F00'0000'0000;
constexpr std::uint32_t default_stream = 7;
constexpr std::size_t record_bytes = 256;

struct Buffer {
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
  std::vector<std::pair<std::uint64_t, std::size_t>> ends{};  // of its work, and where each start is
};

struct State {
  std::recursive_mutex mutex;
  CUpti_CallbackFunc subscriber = nullptr;
  std::set<CUpti_CallbackId> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::vector<Buffer> buffers;
  std::uint32_t correlation = 0;
  std::uint32_t context = 1;
  std::map<int, std::uint64_t> stream_ends;
  std::map<int, std::uint64_t> event_times;
  std::set<std::string> symbols;
  std::array<PretendedKernel, 256> handles{};
  std::map<std::string, std::size_t> loaded;
  bool uses_the_runtime = false;
  bool counts_migrations = false;
  std::uint64_t next_address = first_address;
  std::uint64_t last_start = 0;
};

State& state() {
  static auto* const lasting = new State;
  return *lasting;
}

std::uint64_t now() {
  return static_cast<std::uint64_t>(
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
}
long number_in(const char* variable, long otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtol(value, nullptr, 10) : otherwise;
}
std::uint32_t version() {
  return static_cast<std::uint32_t>(number_in("PRETEND_CUPTI_VERSION", CUPTI_API_VERSION));
}
std::uint32_t id_of(int stream) { return default_stream + static_cast<std::uint32_t>(stream); }
void* handle_of(int number) { return reinterpret_cast<void*>(std::intptr_t{number} * 16); }

template <class Record>
void report(CUpti_ActivityKind kind, Record record) {
  static_assert(sizeof record <= record_bytes);
  const std::lock_guard lock(state().mutex);
  if (!state().kinds.contains(kind)) return;
  std::vector<Buffer>& buffers = state().buffers;
  if (buffers.empty() || buffers.back().used + record_bytes > buffers.back().size) {
    Buffer& added = buffers.emplace_back();
    std::size_t most_records = 0;
    state().request(&added.bytes, &added.size, &most_records);
  }
  record.kind = kind;
  if constexpr (requires { record.end; })
    buffers.back().ends.emplace_back(+record.end, buffers.back().used + offsetof(Record, start));
  // What follows a record is not zero, so reading past its end shows.
  std::memset(buffers.back().bytes + buffers.back().used, 0x55, record_bytes);
  std::memcpy(buffers.back().bytes + buffers.back().used, &record, sizeof record);
  buffers.back().used += record_bytes;
}

template <class Parameters = std::array<void*, 3>, class Body>
void call(Function function, Parameters parameters, const Body& body) {
  std::unique_lock lock(state().mutex);
  CUresult status = CUDA_SUCCESS;
  CUpti_CallbackData data{};
  data.functionParams = static_cast<const void*>(&parameters);
  data.functionReturnValue = &status;
  data.correlationId = ++state().correlation;
  const CUpti_CallbackFunc subscriber = state().callbacks.contains(function) ? state().subscriber : nullptr;
  lock.unlock();
  const auto tell = [&](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    if (subscriber == nullptr) return;
    const bool is_nested = function == launch && state().uses_the_runtime;
    if (is_nested && site == CUPTI_API_ENTER)
      subscriber(nullptr, CUPTI_CB_DOMAIN_RUNTIME_API, function, &data);
    subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, function, &data);
    if (is_nested && site == CUPTI_API_EXIT)
      subscriber(nullptr, CUPTI_CB_DOMAIN_RUNTIME_API, function, &data);
  };
  tell(CUPTI_API_ENTER);
  body(data.correlationId);
  tell(CUPTI_API_EXIT);
}

template <class Record>
Record queued(int stream, int microseconds, std::uint32_t correlation) {
  const std::lock_guard lock(state().mutex);
  Record work{};
  work.start = std::max(now() + 4000, state().stream_ends[stream] + 1000);
  work.end = state().stream_ends[stream] = work.start + 1000 * static_cast<std::uint64_t>(microseconds);
  work.correlationId = correlation;
  work.contextId = state().context;
  work.streamId = id_of(stream);
  return work;
}

std::uint64_t end_of(int stream) {
  const std::lock_guard lock(state().mutex);
  return state().stream_ends[stream];
}

CUfunction handle_for(const char* symbol, int parameters) {
  const std::lock_guard lock(state().mutex);
  const std::size_t number = state().loaded.try_emplace(symbol, state().loaded.size()).first->second;
  PretendedKernel& kernel =
      state().handles.at(number) = {static_cast<std::size_t>(parameters), state().uses_the_runtime};
  return reinterpret_cast<CUfunction>(&kernel);
}

void spin_until(std::uint64_t time) {
  while (now() < time) {
  }
}

void describe_gpu() {
  CUpti_ActivityDevice5 gpu{};
  gpu.name = "Pretend GPU";
  gpu.isCudaVisible = 1;
  gpu.numMultiprocessors = 100;
  gpu.maxWarpsPerMultiprocessor = 64;
  gpu.numThreadsPerWarp = 32;
  gpu.maxBlocksPerMultiprocessor = 32;
  gpu.computeCapabilityMajor = 9;
  if (const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES")) gpu.uuid.bytes[0] = *chosen;
  report(CUPTI_ACTIVITY_KIND_DEVICE, gpu);
  // The two begin alike. CUPTI 12.4 brought the longer one.
  const auto describe_context = [](auto context) {
    context.contextId = 1;
    context.nullStreamId = default_stream;
    report(CUPTI_ACTIVITY_KIND_CONTEXT, context);
  };
  version() < 22 ? describe_context(CUpti_ActivityContext{}) : describe_context(CUpti_ActivityContext2{});
}

}  // namespace

void pretend_init() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (path != nullptr) reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
  describe_gpu();
}

void pretend_other_profiler() {
  CUpti_SubscriberHandle handle = nullptr;
  cuptiSubscribe(&handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
}

void pretend_lost_buffers() {
  const std::lock_guard lock(state().mutex);
  state().kinds.clear();
}

void pretend_green_context() {
  CUpti_ActivityContext2 green{};
  green.contextId = ++state().context;
  green.parentContextId = 1;
  green.isGreenContext = 1;
  report(CUPTI_ACTIVITY_KIND_CONTEXT, green);
}

void pretend_stream(int stream, bool is_blocking, int priority) {
  CUpti_ActivityStream made{};
  made.contextId = state().context;
  made.streamId = id_of(stream);
  made.priority = static_cast<std::uint32_t>(priority);
  made.flag = is_blocking ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT
                          : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING;
  report(CUPTI_ACTIVITY_KIND_STREAM, made);
}

void pretend_launch(int stream, const char* symbol, int blocks, int microseconds) {
  pretend_launch_on(stream, symbol, blocks, microseconds, nullptr, 0);
}

void pretend_use_the_runtime() { state().uses_the_runtime = true; }

void pretend_launch_on(int stream, const char* symbol, int blocks, int microseconds,
                       const std::uint64_t* arguments, int count) {
  std::array<void*, 16> places{};
  for (int each = 0; each < count; ++each) places.at(each) = const_cast<std::uint64_t*>(arguments + each);
  cuLaunchKernel_params given{};
  given.f = handle_for(symbol, count);
  given.kernelParams = places.data();
  call(launch, given, [&](std::uint32_t correlation) {
    const std::lock_guard lock(state().mutex);
    auto kernel = queued<CUpti_ActivityKernel9>(stream, microseconds, correlation);
    kernel.name = state().symbols.emplace(symbol).first->c_str();
    state().last_start = kernel.start;
    kernel.gridX = blocks;
    kernel.blockX = 256;
    kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
    report(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, kernel);
  });
}

std::uint64_t pretend_allocate(std::uint64_t bytes, bool is_managed) {
  CUdeviceptr address = 0;
  call(is_managed ? allocate_managed : allocate, cuMemAlloc_v2_params{&address, bytes}, [&](std::uint32_t) {
    const std::lock_guard lock(state().mutex);
    address = std::exchange(state().next_address, state().next_address + (bytes + 511) / 512 * 512);
  });
  return address;
}

void pretend_reset() {
  call(reset, {}, [](std::uint32_t) {
    const std::lock_guard lock(state().mutex);
    state().loaded.clear();
    state().next_address = first_address;
  });
}

void pretend_copy(int stream, std::uint64_t to, std::uint64_t from, std::uint64_t bytes) {
  call(copy, cuMemcpy_params{to, from, bytes}, [&](std::uint32_t correlation) {
    auto made = queued<CUpti_ActivityMemcpy5>(stream, static_cast<int>(1 + bytes / 45'000), correlation);
    made.copyKind = from == 0 ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                    : to == 0 ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
                              : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
    made.srcKind = made.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    made.bytes = bytes;
    report(CUPTI_ACTIVITY_KIND_MEMCPY, made);
  });
}

void pretend_fault(int microseconds, bool is_a_prefetch) {
  CUpti_ActivityUnifiedMemoryCounter2 move{};
  move.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
  move.value = 1'000'000;
  move.start = state().last_start + 1000;
  move.end = move.start + 1000 * static_cast<std::uint64_t>(microseconds);
  move.srcId = UINT32_MAX;
  move.flags = is_a_prefetch ? CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER
                             : CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE;
  if (state().counts_migrations) report(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, move);
}

void pretend_upload(int stream, int megabytes, bool is_pinned) {
  call(copy, {}, [&](std::uint32_t correlation) {
    auto upload = queued<CUpti_ActivityMemcpy5>(stream, megabytes * (is_pinned ? 22 : 125), correlation);
    upload.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    upload.srcKind = is_pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    upload.bytes = 1'000'000 * static_cast<std::uint64_t>(megabytes);
    report(CUPTI_ACTIVITY_KIND_MEMCPY, upload);
    if (!is_pinned) spin_until(upload.end);
  });
}

void pretend_load(int microseconds) {
  CUpti_ActivityOverhead2 load{};
  load.overheadKind = CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING;
  call(get_function, {}, [&](std::uint32_t) {
    spin_until(now() + 2000);
    load.start = now();
    load.end = load.start + 1000 * static_cast<std::uint64_t>(microseconds);
    spin_until(load.end + 2000);
  });
  report(CUPTI_ACTIVITY_KIND_OVERHEAD, load);
}

void pretend_record(int event, int stream) {
  call(record, {handle_of(event), handle_of(stream)}, [&](std::uint32_t) {
    const std::lock_guard lock(state().mutex);
    state().event_times[event] = end_of(stream);
  });
}

void pretend_wait(int stream, int event) {
  call(wait, {handle_of(stream), handle_of(event)}, [&](std::uint32_t) {
    const std::lock_guard lock(state().mutex);
    state().stream_ends[stream] = std::max(end_of(stream), state().event_times[event]);
  });
}

void pretend_synchronize(int stream) {
  call(synchronize, {handle_of(stream)}, [&](std::uint32_t) { spin_until(end_of(stream)); });
}

bool pretend_query(int stream) {
  bool is_empty = false;
  call(query, {handle_of(stream)}, [&](std::uint32_t) { is_empty = now() >= end_of(stream); });
  return is_empty;
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUptiResult cuptiGetResultString(CUptiResult, const char** text) {
  *text = "a pretended error";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(std::uint32_t* number) {
  if (version() >= 130000) std::abort();  // as 13.2 may
  *number = version();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
  const std::lock_guard lock(state().mutex);
  if (state().subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state().subscriber = callback;
  *handle = static_cast<CUpti_SubscriberHandle>(handle_of(1));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  const std::lock_guard lock(state().mutex);
  state().subscriber = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  const bool is_the_drivers = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  if (is_the_drivers ? id >= functions : id != launch) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = is_the_drivers ? names[id] : "cudaLaunchKernel_v7000";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain,
                                CUpti_CallbackId id) {
  const std::lock_guard lock(state().mutex);
  state().callbacks.insert(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(std::uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain) {
  return CUPTI_ERROR_NOT_SUPPORTED;
}

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, std::uint8_t, std::uint32_t* id) {
  *id = id_of(static_cast<int>(reinterpret_cast<std::intptr_t>(stream) / 16));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  *time = now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(state().mutex);
  state().request = request;
  state().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state().mutex);
  // It would make kernels run one at a time.
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) std::abort();
  state().kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* counters,
                                                       std::uint32_t count) {
  if (number_in("PRETEND_NO_MIGRATIONS", 0) != 0) return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
  state().counts_migrations = std::any_of(counters, counters + count, [](const auto& each) {
    return each.kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD && each.enable != 0;
  });
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) { return cuptiActivityEnable(kind); }

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state().mutex);
  state().kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flag) {
  std::unique_lock lock(state().mutex);
  std::vector<Buffer> given;
  for (Buffer& buffer : std::exchange(state().buffers, {})) {
    std::erase_if(buffer.ends, [](const auto& end) { return end.first <= now(); });
    const bool is_given = buffer.ends.empty() || flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    for (const auto& [end, start] : buffer.ends) {
      if (is_given) std::memset(buffer.bytes + start, 0, sizeof end);
    }
    (is_given ? given : state().buffers).push_back(buffer);
  }
  lock.unlock();
  for (const Buffer& buffer : given) state().complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t used, CUpti_Activity** record) {
  std::uint8_t* const next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + record_bytes;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, std::uint32_t, std::size_t* dropped) {
  *dropped = 0;
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
