#pragma once

// What a profiler saw, whichever it was.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/names.hpp"

namespace abreast::detail::trace {

/// Nanoseconds. In a finished Trace, from its first event.
using Time = std::int64_t;
using Index = std::uint32_t;
inline constexpr Index none = UINT32_MAX;
inline constexpr std::int64_t unknown = -1;

/// A limit is 0 where the trace does not give it.
struct Gpu {
  std::string name;
  std::uint32_t sms = 0;
  std::uint32_t threads_per_sm = 0;
  std::uint32_t registers_per_sm = 0;
  std::uint32_t shared_per_sm = 0;
  std::uint32_t blocks_per_sm = 0;
  std::uint32_t warp_size = 0;
  std::uint32_t compute_capability = 0;  // 90 for sm_90
  std::optional<int> rank{};             // where one rank of several in the file has it to itself
};

struct StreamKey {
  std::int64_t device = 0;
  std::int64_t process = unknown;
  std::int64_t context = 0;
  std::int64_t id = unknown;

  friend auto operator<=>(const StreamKey&, const StreamKey&) = default;
};

struct StreamFacts {
  enum class Kind : std::uint8_t { unstated, blocking, non_blocking, legacy_default };
  Kind kind = Kind::unstated;
  int priority = 0;  // lower goes first
};

struct GpuStream : StreamKey, StreamFacts {};

struct HostThread {
  std::int64_t process = 0;
  std::int64_t id = 0;

  friend auto operator<=>(const HostThread&, const HostThread&) = default;
};

struct Operation {
  /// A `graph` is a whole graph's run, where the profiler did not record its nodes.
  enum class Kind : std::uint8_t { kernel, copy, memset, graph };
  enum class Direction : std::uint8_t { on_device, upload, download };
  enum class HostMemory : std::uint8_t { unstated, pageable, pinned };
  /// How much the trace has of what it depends on. With `arguments`, that is all unless the kernel finds
  /// memory by itself, which its `effects` would show.
  enum class Knowledge : std::uint8_t { nothing, partial, arguments, effects };

  Time start = 0;
  Time end = 0;
  std::int64_t correlation = unknown;
  std::uint64_t size = 0;  // blocks or bytes; 0 where unknown
  Name name = 0;
  Index stream = none;
  Index call = none;
  Index number = none;  // its reader's own, which sorting does not change
  std::uint32_t threads = 0;
  std::uint32_t shared_bytes = 0;
  std::uint16_t registers = 0;
  Kind kind = Kind::kernel;
  Direction direction = Direction::on_device;
  HostMemory host_memory = HostMemory::unstated;
  Knowledge knowledge = Knowledge::nothing;
  bool is_migration : 1 = false;  // of managed memory, that the program did not ask for
  bool is_task : 1 = false;       // of abreast's runtime
  bool is_given_no_memory : 1 = false;
  std::uint8_t numbers = 0;  // a hash of those among its arguments, which shows whether they change
};

/// An operation must follow an earlier one, since one writes memory that the other uses.
struct Dependency {
  Index operation = none;
  Index earlier = none;
  Time delay = 0;  // for host tasks between them

  friend auto operator<=>(const Dependency&, const Dependency&) = default;
};

/// A call to CUDA's or HIP's API.
struct ApiCall {
  Time start = 0;
  Time end = 0;
  std::int64_t correlation = unknown;
  Name name = 0;
  Index thread = none;
  Name site = 0;  // where the program made it
  /// What the program's loops repeat around it, innermost first, between semicolons: a function, as in
  /// "solver.py:20 in step@42" with the line that called it, or a loop's body, as in "solver.py:41".
  Name repeated = 0;
};

/// What the trace says of a call that waits, or makes a stream wait.
struct WaitRecord {
  Index stream = none;        // the one that is synchronised, or made to wait
  Index event_stream = none;  // where the event was recorded
  Index event_call = none;    // and by which call
};

/// Something that a thread was inside.
struct HostRange {
  enum class Kind : std::uint8_t { frame, operation, annotation };

  Time start = 0;
  Time end = 0;
  Name name = 0;
  Name stack = 0;  // an operator's Python frames, innermost first, between semicolons
  Index thread = none;
  Kind kind = Kind::annotation;
};

struct Overhead {
  enum class Kind : std::uint8_t { loading, profiler };

  Time start = 0;
  Time end = 0;
  Kind kind = Kind::profiler;
  std::int64_t process = unknown;
};

struct Trace {
  enum class Format : std::uint8_t { kineto, nsight, abreast };

  Format format = Format::kineto;
  std::optional<int> rank;
  bool is_cut_off = false;
  Time origin = 0;  // the first event's time on the profiler's clock
  Names names;
  std::map<std::int64_t, Gpu> gpus;
  std::vector<GpuStream> streams;               // by key
  std::vector<HostThread> threads;              // likewise
  std::vector<Operation> operations;            // by start
  std::vector<ApiCall> calls;                   // by start, outer ones first
  std::map<Index, WaitRecord> waits;            // by call
  std::vector<HostRange> ranges;                // by thread and start, outer ones first
  std::vector<Overhead> overheads;              // by start
  std::vector<Dependency> dependencies;         // by operation
  std::map<std::string, std::string> settings;  // CUDA's own environment variables
  std::string library;                          // that the program had loaded, such as "CuPy"
  std::string warning;                          // where so much was lost that the findings may be wrong
  std::vector<std::string> notes;               // what was wrong with the file
};

}  // namespace abreast::detail::trace
