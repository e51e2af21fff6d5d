#include "trace/nsight_reader.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "abreast/error.hpp"
#include "trace/builder.hpp"

namespace abreast::detail::trace {
namespace {

using Row = Database::Row;

// A global id has 24 bits of thread, under 24 of process.
constexpr std::int64_t id_mask = 0xFFFFFF;
std::int64_t process_in(std::int64_t global_id) { return global_id >> 24 & id_mask; }
HostThread thread_in(std::int64_t global_id) { return {process_in(global_id), global_id & id_mask}; }

Time time_in(Row row, int column, Time if_null = 0) {
  return std::clamp<Time>(row.number(column, if_null), -INT64_MAX / 2, INT64_MAX / 2);
}

std::uint32_t count_in(Row row, int column, std::int64_t most = INT32_MAX) {
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(row.number(column), 0, most));
}

std::string_view before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}

class NsightReader {
 public:
  NsightReader(Database& database, const Progress& progress) : database_(database), progress_(progress) {}

  Trace read() && {
    const std::array steps{&NsightReader::read_strings, &NsightReader::read_targets,
                           &NsightReader::read_calls,   &NsightReader::read_kernels,
                           &NsightReader::read_copies,  &NsightReader::read_waits,
                           &NsightReader::read_ranges,  &NsightReader::read_overheads};
    for (const auto step : steps) {
      (this->*step)();
      progress_(done_ += 1.0 / steps.size());
    }
    builder_.trace.format = Trace::Format::nsight;
    builder_.trace.is_cut_off = database_.is_damaged();
    if (database_.is_damaged())
      builder_.trace.notes.emplace_back(
          "The file is cut off or damaged, and is explained as far as it goes.");
    return std::move(builder_).finish();
  }

 private:
  template <class Visit>
  void for_each_row(const std::string& table, std::initializer_list<std::string_view> columns,
                    const Visit& visit) {
    database_.for_each_row(table, columns, [&](Row row) {
      if (++rows_ % 65536 == 0) progress_(done_);
      visit(row);
    });
  }

  Name name_of(std::string_view text) { return builder_.trace.names.add(text); }

  Name string(std::int64_t id) const {
    const auto found = strings_.find(id);
    return found == strings_.end() ? 0 : found->second;
  }

  std::string_view text_of(std::int64_t id) const { return builder_.trace.names[string(id)]; }

  void read_strings() {
    for_each_row("StringIds", {"id", "value"},
                 [&](Row row) { strings_[row.number(0)] = name_of(row.text(1)); });
  }

  void read_targets() {
    for_each_row("TARGET_INFO_GPU",
                 {"id", "name", "smCount", "maxWarpsPerSm", "threadsPerWarp", "maxRegistersPerSm",
                  "maxShmemPerSm", "maxBlocksPerSm", "computeMajor", "computeMinor"},
                 [&](Row row) {
                   builder_.trace.gpus[row.number(0)] = {printable(row.text(1)),
                                                         count_in(row, 2),
                                                         count_in(row, 3, 1024) * count_in(row, 4, 1024),
                                                         count_in(row, 5),
                                                         count_in(row, 6),
                                                         count_in(row, 7),
                                                         count_in(row, 4),
                                                         10 * count_in(row, 8, 99) + count_in(row, 9, 9)};
                 });
    // Under CUDA_VISIBLE_DEVICES, each process numbers the GPUs in its own way.
    for_each_row("TARGET_INFO_CUDA_DEVICE", {"pid", "cudaId", "gpuId"},
                 [&](Row row) { gpus_[{row.number(0), row.number(1)}] = row.number(2, row.number(1)); });
    for_each_row("TARGET_INFO_CUDA_STREAM", {"processId", "contextId", "streamId", "flag", "priority"},
                 [&](Row row) {
                   const std::int64_t flag = row.number(3);
                   builder_.stream_facts[{row.number(0), row.number(1), row.number(2)}] = {
                       static_cast<StreamFacts::Kind>(flag >= 1 && flag <= 3 ? flag : 0),
                       static_cast<std::int32_t>(row.number(4))};
                 });
    for_each_row("TARGET_INFO_CUDA_CONTEXT_INFO", {"processId", "contextId", "nullStreamId"}, [&](Row row) {
      builder_.stream_facts[{row.number(0), row.number(1), row.number(2)}].kind =
          StreamFacts::Kind::legacy_default;
    });
  }

  // The columns that the GPU's tables share come first: process, device, context, stream, correlation, start,
  // end.
  StreamKey stream_in(Row row) const {
    const std::int64_t process = row.number(0, unknown) == unknown ? unknown : process_in(row.number(0));
    const auto gpu = gpus_.find({process, row.number(1)});
    return {gpu != gpus_.end() ? gpu->second : row.number(1), process, row.number(2), row.number(3)};
  }

  static Operation operation_in(Row row, Operation::Kind kind, Name name) {
    return {.start = time_in(row, 5),
            .end = time_in(row, 6),
            .correlation = row.number(4, unknown),
            .name = name,
            .kind = kind};
  }

  void read_calls() {
    for (const char* table : {"CUPTI_ACTIVITY_KIND_RUNTIME", "CUPTI_ACTIVITY_KIND_DRIVER"}) {
      for_each_row(table, {"start", "end", "correlationId", "nameId", "globalTid"}, [&](Row row) {
        builder_.add(ApiCall{time_in(row, 0), time_in(row, 1), row.number(2, unknown),
                             name_of(before(text_of(row.number(3)), "_v"))},
                     thread_in(row.number(4)));
      });
    }
  }

  void read_kernels() {
    for_each_row(
        "CUPTI_ACTIVITY_KIND_KERNEL",
        {"globalPid", "deviceId", "contextId", "streamId", "correlationId", "start", "end", "demangledName",
         "shortName", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "registersPerThread",
         "staticSharedMemory", "dynamicSharedMemory"},
        [&](Row row) {
          const Name name = string(row.number(7, row.number(8)));
          Operation kernel = operation_in(row, Operation::Kind::kernel, name != 0 ? name : name_of("kernel"));
          kernel.size = std::uint64_t{count_in(row, 9)} * count_in(row, 10, 65535) * count_in(row, 11, 65535);
          kernel.threads = count_in(row, 12, 1024) * count_in(row, 13, 1024) * count_in(row, 14, 1024);
          kernel.registers = static_cast<std::uint16_t>(count_in(row, 15, UINT16_MAX));
          kernel.shared_bytes = count_in(row, 16) + count_in(row, 17);
          builder_.add(kernel, stream_in(row));
        });
    for_each_row(
        "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
        {"globalPid", "deviceId", "contextId", "streamId", "correlationId", "start", "end"}, [&](Row row) {
          builder_.add(operation_in(row, Operation::Kind::graph, name_of("CUDA graph")), stream_in(row));
        });
  }

  void read_copies() {
    for_each_row("CUPTI_ACTIVITY_KIND_MEMCPY",
                 {"globalPid", "deviceId", "contextId", "streamId", "correlationId", "start", "end", "bytes",
                  "copyKind", "srcKind", "dstKind", "migrationCause"},
                 [&](Row row) {
                   // As in ENUM_CUDA_MEMCPY_OPER and ENUM_CUDA_MEM_KIND.
                   const std::int64_t kind = row.number(8);
                   const bool up = kind == 1 || kind == 3 || kind == 11;
                   const bool down = kind == 2 || kind == 4 || kind == 12;
                   const std::int64_t host = up || down ? row.number(up ? 9 : 10, unknown) : unknown;
                   Operation copy = operation_in(row, Operation::Kind::copy,
                                                 name_of(up     ? "Memcpy HtoD"
                                                         : down ? "Memcpy DtoH"
                                                                : "Memcpy DtoD"));
                   copy.size = static_cast<std::uint64_t>(std::max<std::int64_t>(row.number(7), 0));
                   if (up || down)
                     copy.direction = up ? Operation::Direction::upload : Operation::Direction::download;
                   // Cause 1 is the program's own prefetch.
                   copy.is_migration = kind >= 11 && kind <= 13 && row.number(11) != 1;
                   if (host == 0 || host == 1)
                     copy.host_memory =
                         host == 0 ? Operation::HostMemory::pageable : Operation::HostMemory::pinned;
                   builder_.add(copy, stream_in(row));
                 });
    for_each_row("CUPTI_ACTIVITY_KIND_MEMSET",
                 {"globalPid", "deviceId", "contextId", "streamId", "correlationId", "start", "end", "bytes"},
                 [&](Row row) {
                   Operation memset = operation_in(row, Operation::Kind::memset, name_of("Memset"));
                   memset.size = static_cast<std::uint64_t>(std::max<std::int64_t>(row.number(7), 0));
                   builder_.add(memset, stream_in(row));
                 });
  }

  void read_waits() {
    const std::initializer_list<std::string_view> columns{"globalPid", "deviceId",      "contextId",
                                                          "streamId",  "correlationId", "eventId"};
    for_each_row("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", columns, [&](Row row) {
      builder_.waits.push_back({row.number(4, unknown), stream_in(row), row.number(5, unknown)});
    });
    for_each_row("CUPTI_ACTIVITY_KIND_CUDA_EVENT", columns, [&](Row row) {
      builder_.event_records.push_back({row.number(4, unknown), stream_in(row), row.number(5)});
    });
  }

  // PyTorch's emit_nvtx adds numbers to an operator's name. Marks have no end.
  void read_ranges() {
    for_each_row("NVTX_EVENTS", {"start", "end", "text", "textId", "globalTid"}, [&](Row row) {
      if (row.number(1, INT64_MIN) == INT64_MIN) return;
      const std::string_view text = row.text(2).empty() ? text_of(row.number(3)) : row.text(2);
      const std::string_view name = before(before(text, ", seq = "), ", op_id = ");
      const auto kind = name != text ? HostRange::Kind::operation : HostRange::Kind::annotation;
      builder_.add(HostRange{time_in(row, 0), time_in(row, 1), name_of(name), 0, none, kind},
                   thread_in(row.number(4)));
    });
  }

  void read_overheads() {
    for (const char* table : {"CUPTI_ACTIVITY_KIND_OVERHEAD", "PROFILER_OVERHEAD"}) {
      for_each_row(table, {"start", "end", "overheadType"}, [&](Row row) {
        // As in ENUM_CUPTI_OVERHEAD_TYPE. The rest may be on the profiler's own threads.
        const std::int64_t type = row.number(2);
        if (type == 2 || type == 6 || type == 7)
          builder_.trace.overheads.push_back({time_in(row, 0), time_in(row, 1), Overhead::Kind::loading});
        if (type == 4 || type == 5)
          builder_.trace.overheads.push_back({time_in(row, 0), time_in(row, 1), Overhead::Kind::profiler});
      });
    }
  }

  Database& database_;
  const Progress& progress_;
  Builder builder_;
  std::unordered_map<std::int64_t, Name> strings_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> gpus_;
  std::size_t rows_ = 0;
  double done_ = 0;
};

}  // namespace

Trace read_nsight(Database& database, const Progress& progress) {
  if (database.has("StringTable"))
    throw TraceError(
        "is from nvprof, whose format is not read. Record the program with Nsight Systems, and export that "
        "as SQLite.");
  const auto tables = {"StringIds", "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME",
                       "CUPTI_ACTIVITY_KIND_MEMCPY", "NVTX_EVENTS"};
  if (std::ranges::none_of(tables, [&](const char* table) { return database.has(table); }))
    throw TraceError(
        "is an SQLite file, but not one of Nsight Systems'. Give the file that `nsys export --type sqlite` "
        "writes.");
  return NsightReader(database, progress).read();
}

}  // namespace abreast::detail::trace
