#include "recorder/activities.hpp"

#include <fmt/format.h>

#include <unordered_map>
#include <vector>

namespace abreast::detail::recorder {
namespace {

using spool::Work;

// Its times are still CUPTI's. The upper half of a node's number is its graph's.
template <class Record>
Work work_in(const Record& record, Work::Sort sort, std::uint64_t size) {
  const bool has_ended = record.start != 0 && record.end >= record.start;
  return {.start = has_ended ? static_cast<spool::Time>(record.start) : 0,
          .end = static_cast<spool::Time>(record.end),
          .size = size,
          .correlation = record.correlationId,
          .device = record.deviceId,
          .context = record.contextId,
          .stream = record.streamId,
          .node = static_cast<std::uint32_t>(record.graphNodeId),
          .sort = sort};
}

// Launches take the spool's lock too, and would sleep on it if this thread took it for each record.
struct Destination {
  template <class Timed>
  void add_timed(Timed record) {
    const auto start = static_cast<std::uint64_t>(record.start);
    if (start != 0 && clock.is_before_the_start(start)) return;
    if (start != 0)
      record.start = clock.time_of(start), record.end = clock.time_of(static_cast<std::uint64_t>(record.end));
    if constexpr (std::is_same_v<Timed, Work>) {
      work.push_back(record);
    } else {
      spool.add(record);
    }
  }

  // For a literal, or a kernel's name, of which CUPTI keeps one copy.
  spool::TextId name(const char* text, spool::Text::Form form = spool::Text::Form::plain) {
    const auto [known, is_new] = names.try_emplace(text);
    if (is_new) known->second = spool.text(text, form);
    return known->second;
  }

  SpoolWriter& spool;
  const CuptiClock& clock;
  std::uint32_t cupti_version;
  std::unordered_map<const char*, spool::TextId> names{};
  std::vector<Work> work{};
};

void add_kernel(const CUpti_ActivityKernel9& kernel, Destination& to) {
  Work work = work_in(kernel, Work::Sort::kernel,
                      static_cast<std::uint64_t>(std::int64_t{kernel.gridX} * kernel.gridY * kernel.gridZ));
  work.name = to.name(kernel.name != nullptr ? kernel.name : "kernel", spool::Text::Form::symbol);
  work.threads = static_cast<std::uint32_t>(kernel.blockX * kernel.blockY * kernel.blockZ);
  work.shared_bytes = static_cast<std::uint32_t>(kernel.staticSharedMemory + kernel.dynamicSharedMemory);
  work.registers = kernel.registersPerThread;
  to.add_timed(work);
}

template <class Copy>
void add_copy(const Copy& copy, Destination& to) {
  const bool up =
      copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD || copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOA;
  const bool down =
      copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH || copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_ATOH;
  Work work = work_in(copy,
                      up     ? Work::Sort::upload
                      : down ? Work::Sort::download
                             : Work::Sort::copy,
                      copy.bytes);
  work.name = to.name(up ? "Memcpy HtoD" : down ? "Memcpy DtoH" : "Memcpy DtoD");
  const std::uint8_t host = up ? copy.srcKind : down ? copy.dstKind : 0;
  if (host == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE) work.host_memory = Work::HostMemory::pageable;
  if (host == CUPTI_ACTIVITY_MEMORY_KIND_PINNED) work.host_memory = Work::HostMemory::pinned;
  to.add_timed(work);
}

void add_memset(const CUpti_ActivityMemset4& memset, Destination& to) {
  Work work = work_in(memset, Work::Sort::memset, memset.bytes);
  work.name = to.name("Memset");
  to.add_timed(work);
}

// It belongs to no context or stream, so each direction gets a stream's number that no stream has.
void add_migration(const CUpti_ActivityUnifiedMemoryCounter2& move, Destination& to) {
  const bool up = move.counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
  if (move.start == 0 || move.end < move.start) return;
  to.add_timed(Work{.start = static_cast<spool::Time>(move.start),
                    .end = static_cast<spool::Time>(move.end),
                    .size = move.value,
                    .name = to.name(up ? "Memcpy HtoD" : "Memcpy DtoH"),
                    .device = up ? move.dstId : move.srcId,
                    .stream = spool::no_stream - (up ? 2 : 1),
                    .sort = up ? Work::Sort::upload : Work::Sort::download,
                    .is_migration = move.flags != CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER});
}

void add_gpu(const CUpti_ActivityDevice5& gpu, Destination& to) {
  if (gpu.isCudaVisible == 0) return;
  const CUuuid identity = gpu.isMigEnabled != 0 ? gpu.migUuid : gpu.uuid;
  to.spool.add(spool::Gpu{
      gpu.id, to.spool.text(fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(identity.bytes)), ""))),
      to.spool.text(gpu.name != nullptr ? gpu.name : ""), gpu.numMultiprocessors,
      gpu.maxWarpsPerMultiprocessor * gpu.numThreadsPerWarp, gpu.maxRegistersPerMultiprocessor,
      gpu.maxSharedMemoryPerMultiprocessor, gpu.maxBlocksPerMultiprocessor, gpu.numThreadsPerWarp,
      10 * gpu.computeCapabilityMajor + gpu.computeCapabilityMinor});
}

void add_context(const CUpti_ActivityContext2& context, Destination& to) {
  // Before CUPTI 12.4 the record ends at nullStreamId, and what follows it is the next record.
  constexpr std::uint32_t first_with_green_contexts = 22;
  to.spool.add(to.cupti_version >= first_with_green_contexts && context.isGreenContext != 0
                   ? spool::Context{context.contextId, context.parentContextId}
                   : spool::Context{context.contextId, context.contextId, context.nullStreamId});
}

void add_stream(const CUpti_ActivityStream& stream, Destination& to) {
  to.spool.add(
      spool::Stream{stream.contextId, stream.streamId,
                    static_cast<spool::Stream::Flag>(stream.flag & CUPTI_ACTIVITY_STREAM_CREATE_MASK),
                    static_cast<std::int32_t>(stream.priority)});
}

// The other kinds are on CUPTI's threads or ours, and hold nothing up.
void add_overhead(const CUpti_ActivityOverhead2& overhead, Destination& to) {
  const auto is = [&](auto... kinds) { return ((overhead.overheadKind == kinds) || ...); };
  const bool loads =
      is(CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER, CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING,
         CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING);
  if (overhead.start != 0 && overhead.end >= overhead.start &&
      (loads || is(CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION, CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE)))
    to.add_timed(spool::Overhead{static_cast<spool::Time>(overhead.start),
                                 static_cast<spool::Time>(overhead.end), loads ? 1U : 0U});
}

void add_activity(const CUpti_Activity& record, Destination& to) {
  const auto add = [&]<class Record>(void (*function)(const Record&, Destination&)) {
    function(reinterpret_cast<const Record&>(record), to);
  };
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return add(add_kernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return add(add_copy<CUpti_ActivityMemcpy5>);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return add(add_copy<CUpti_ActivityMemcpyPtoP4>);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return add(add_memset);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return add(add_migration);
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return add(add_gpu);
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      return add(add_context);
    case CUPTI_ACTIVITY_KIND_STREAM:
      return add(add_stream);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return add(add_overhead);
    default:
      return;
  }
}

}  // namespace

void add_activities(const Cupti& cupti, std::span<std::uint8_t> buffer, SpoolWriter& spool,
                    const CuptiClock& clock) {
  Destination to{spool, clock, cupti.version};
  CUpti_Activity* record = nullptr;
  CUptiResult status = CUPTI_SUCCESS;
  while ((status = cupti.next_record(buffer.data(), buffer.size(), &record)) == CUPTI_SUCCESS)
    add_activity(*record, to);
  spool.add_all(std::span<const Work>(to.work));
  if (status != CUPTI_ERROR_MAX_LIMIT_REACHED)
    spool.note("had records that CUPTI could not complete, so a gap may be missing work.");
}

}  // namespace abreast::detail::recorder
