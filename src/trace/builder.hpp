#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "trace/trace.hpp"

namespace abreast::detail::trace {

/// Takes events in any order and on any clock, and links them into a Trace.
class Builder {
 public:
  /// A stream's process may be unknown, and is then that of the calls with the same correlation.
  struct Wait {
    std::int64_t correlation = unknown;
    StreamKey stream;
    std::int64_t event = unknown;
    std::int64_t event_stream = unknown;
    std::int64_t event_correlation = unknown;
  };
  struct EventRecord {
    std::int64_t correlation = unknown;
    StreamKey stream;
    std::int64_t event = unknown;
  };

  void add(Operation operation, const StreamKey& stream);
  void add(ApiCall call, HostThread thread);
  void add(HostRange range, HostThread thread);

  Trace finish() &&;

  /// For its names, GPUs, overheads and notes, and for dependencies between operations' `number`s.
  Trace trace;
  std::vector<Wait> waits;
  std::vector<EventRecord> event_records;
  /// By process, context and stream.
  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t>, StreamFacts> stream_facts;

 private:
  class CallFinder;

  void move_to_origin();
  void number_threads();
  void correct_clocks();
  void link_operations(const CallFinder& calls);
  void link_waits(const CallFinder& calls);
  void link_dependencies();

  std::map<StreamKey, Index> streams_;
  std::map<HostThread, Index> threads_;
};

}  // namespace abreast::detail::trace
