#pragma once

// A spool is what one process writes while it is recorded: `magic`, then records, each after its Header. It
// is only appended to, so it can be read up to wherever its writer died.

#include <cstdint>
#include <string_view>

namespace abreast::detail::spool {

inline constexpr std::string_view magic = "abreast spool 1\n";

/// Nanoseconds on CLOCK_MONOTONIC.
using Time = std::int64_t;
/// That of an earlier Text record; 0 for none.
using TextId = std::uint32_t;
inline constexpr std::uint32_t no_stream = UINT32_MAX;

enum class Kind : std::uint32_t {
  process,
  text,
  call,
  work,
  range_edge,
  overhead,
  gpu,
  context,
  stream,
  note,
  setting,
  end,
  start,
  allocation,
  arguments,
  library
};

struct Header {
  Kind kind = Kind::end;
  std::uint32_t size = 0;
};

struct Process {
  static constexpr Kind kind = Kind::process;
  std::int64_t id = 0;
  Time to_wall_clock = 0;  // which other machines share
  std::int64_t rank = -1;
};

/// Its bytes follow.
struct Text {
  static constexpr Kind kind = Kind::text;
  /// A symbol may be mangled. A stack has a line for each frame, innermost first: a hexadecimal offset, a
  /// space and a file. So has a Python stack: a line's number, a function and a file, between spaces.
  /// `addresses` is an array of Address.
  enum class Form : std::uint32_t { plain, symbol, stack, python_stack, addresses };
  TextId id = 0;
  Form form = Form::plain;
};

struct Call {
  static constexpr Kind kind = Kind::call;
  enum class Role : std::uint32_t { other, launches, records_event, waits };
  Time start = 0;
  Time end = 0;
  std::uint64_t event = 0;
  TextId name = 0;
  TextId site = 0;
  std::uint32_t thread = 0;
  std::uint32_t correlation = 0;
  std::uint32_t stream = no_stream;
  Role role = Role::other;
};

/// It replaces any earlier one that it overlaps.
struct Allocation {
  static constexpr Kind kind = Kind::allocation;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

/// Eight bytes of a call's arguments that could be an address. A copy's parameters are its destination and
/// its source.
struct Address {
  std::uint64_t value = 0;
  std::uint32_t parameter = 0;
  std::uint32_t offset = 0;  // in the parameter
};

/// Of a launch, a copy or a fill.
struct Arguments {
  static constexpr Kind kind = Kind::arguments;
  std::uint32_t correlation = 0;
  TextId addresses = 0;
  std::uint32_t numbers = 0;  // a hash of the parameters that are plain numbers
};

struct Work {
  static constexpr Kind kind = Kind::work;
  enum class Sort : std::uint8_t { kernel, memset, copy, upload, download };
  enum class HostMemory : std::uint8_t { unstated, pageable, pinned };
  Time start = 0;  // 0 where it had not ended
  Time end = 0;
  std::uint64_t size = 0;  // blocks or bytes
  TextId name = 0;
  std::uint32_t correlation = 0;
  std::uint32_t device = 0;
  std::uint32_t context = 0;
  std::uint32_t stream = 0;
  std::uint32_t threads = 0;
  std::uint32_t shared_bytes = 0;
  std::uint32_t node = 0;  // rises with the order in which a graph's nodes were added
  std::uint32_t registers = 0;
  Sort sort = Sort::kernel;
  HostMemory host_memory = HostMemory::unstated;
  std::uint8_t is_migration = 0;  // of managed memory, that the program did not ask for
  std::uint8_t unused = 0;
};

/// A range begins, or without a name ends. Those of one key nest.
struct RangeEdge {
  static constexpr Kind kind = Kind::range_edge;
  /// In a key, says that another thread may end the range. Other keys are each thread's own.
  static constexpr std::uint64_t any_thread = std::uint64_t{1} << 63;
  Time time = 0;
  std::uint64_t key = 0;
  TextId name = 0;
  std::uint32_t thread = 0;
};

struct Overhead {
  static constexpr Kind kind = Kind::overhead;
  Time start = 0;
  Time end = 0;
  std::uint64_t is_loading = 0;
};

struct Gpu {
  static constexpr Kind kind = Kind::gpu;
  std::uint32_t device = 0;
  TextId identity = 0;  // the same in every process, as `device` need not be
  TextId name = 0;
  std::uint32_t sms = 0;
  std::uint32_t threads_per_sm = 0;
  std::uint32_t registers_per_sm = 0;
  std::uint32_t shared_per_sm = 0;
  std::uint32_t blocks_per_sm = 0;
  std::uint32_t warp_size = 0;
  std::uint32_t compute_capability = 0;
};

struct Context {
  static constexpr Kind kind = Kind::context;
  std::uint32_t id = 0;
  std::uint32_t runs_in = 0;  // a green context's parent; else itself
  std::uint32_t default_stream = no_stream;
};

struct Stream {
  static constexpr Kind kind = Kind::stream;
  enum class Flag : std::uint32_t { unstated, blocking, non_blocking, legacy_default };
  std::uint32_t context = 0;
  std::uint32_t id = 0;
  Flag flag = Flag::unstated;
  std::int32_t priority = 0;
};

/// Completes "Process 123 ...".
struct Note {
  static constexpr Kind kind = Kind::note;
  TextId text = 0;
};

/// One of CUDA's own environment variables.
struct Setting {
  static constexpr Kind kind = Kind::setting;
  TextId name = 0;
  TextId value = 0;
};

/// The GPU library that the process had loaded when it started CUDA, such as "CuPy".
struct Library {
  static constexpr Kind kind = Kind::library;
  TextId name = 0;
};

/// CUPTI has begun to record, so an End is due.
struct Start {
  static constexpr Kind kind = Kind::start;
  std::uint32_t unused = 0;
};

struct End {
  static constexpr Kind kind = Kind::end;
  std::uint32_t is_whole = 1;  // else a note has said why not
};

}  // namespace abreast::detail::spool
