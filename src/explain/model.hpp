#pragma once

// One GPU's part of a trace, as a graph of what had to wait for what.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "trace/trace.hpp"

namespace abreast::detail::explain {

using trace::Index;
using trace::none;
using trace::Operation;

/// Microseconds from the trace's first event.
using Us = double;
inline Us us(trace::Time time) { return static_cast<Us>(time) / 1000; }

/// Something that starts within this time of another's end may have been waiting for it.
inline constexpr Us promptly = 15;
/// Launches closer than this are bound by launching, and those further apart by the CPU's work.
inline constexpr Us slow_launch_interval = 50;

enum class Tie : std::uint8_t {
  // What an operation's start can wait for.
  nothing_known,
  launch,
  data,
  stream,
  event,
  default_stream,
  room,
  queue,
  context,
  graph,
  engine,
  // The host's.
  gap,    // from a call's end to the next one's start
  cost,   // from a call's start to its end
  wait,   // from an operation to the end of a call
  order,  // keeps two things in turn, and takes no time
  turn,   // the same for the starts of two operations on a stream
};

/// What a thread spends time on.
enum class Activity : std::uint8_t {
  launching,
  computing,
  waiting,
  pageable_copy,
  allocating,
  loading,
  blocked_launch
};

struct Op {
  const Operation* recorded = nullptr;
  Us done = 0;   // when it and all before it on its stream had ended
  Us ready = 0;  // when the constraints that the trace shows directly were met
  Us idle = 0;   // how long the GPU had been empty when it started
  /// Its duration with the SMs to itself.
  Us length = 0;
  /// It can start while a kernel that fills the SMs has this long to go.
  float head_start = 0;
  float fill = 0;         // the part of the SMs' room that it takes; 0 where unknown
  float load_at_end = 0;  // that of all the kernels then running
  Index call = none;
  Index previous = none;  // on its stream
  Index blocker = none;   // the operation behind `why`; for a launch, the call that made it late
  Tie why = Tie::nothing_known;
  Activity host = Activity::launching;  // why its launch came when it did
  bool is_communication = false;
  bool has_dependencies = false;

  Us start() const { return us(recorded->start); }
  Us end() const { return us(recorded->end); }
  Us duration() const { return us(recorded->end - recorded->start); }
  Index stream() const { return recorded->stream; }
  bool is_kernel() const { return recorded->kind == Operation::Kind::kernel; }
  bool is_transfer() const { return recorded->direction != Operation::Direction::on_device; }
  /// Its stream or its data decided its start. Where both would, the data is named.
  bool waited_its_turn() const { return why == Tie::stream || why == Tie::data; }
  bool is_wide() const { return fill >= 0.9F; }

  /// The part of the GPU's throughput that it is taken to use. Communication mostly waits.
  double share() const;
};

enum class CallKind : std::uint8_t {
  other,
  launch,
  graph_launch,
  blocking_copy,
  wait_for_device,
  wait_for_stream,
  wait_for_event,
  poll,
  make_stream_wait,
  allocate,
  free,
  load,
};

/// Only calls that launch, wait or order are kept. The rest count as the CPU's work.
struct HostCall {
  Us start = 0;
  Us end = 0;
  Index recorded = none;
  Index previous = none;  // the call that its gap is measured from
  Index first_op = none;
  Index waited = none;  // the operation that it was last waiting for
  CallKind kind = CallKind::other;
  Activity activity = Activity::launching;
  bool is_slow = false;  // it is part of the way to a launch that the CPU made late

  Us duration() const { return end - start; }
  bool is_plain_launch() const { return kind == CallKind::launch && activity == Activity::launching; }
  bool blocks() const { return activity != Activity::launching && activity != Activity::computing; }
};

/// A moment: an operation's start or `done`, or a call's start or end.
using Node = std::uint32_t;

/// `to` is at least `delay` after `from`. For data, an operation's `done` stands for its own end.
struct Edge {
  Node from = 0;
  Node to = 0;
  Us delay = 0;
};

/// The numbers from `first` up to `last`.
struct Interval {
  Index first = 0;
  Index last = 0;

  bool contains(Index number) const { return number >= first && number < last; }
  Index size() const { return last - first; }
};

struct Library;

struct Model {
  const trace::Trace* trace = nullptr;
  std::int64_t device = 0;
  trace::Gpu gpu;
  const Library* library = nullptr;
  bool launches_block = false;  // as under CUDA_LAUNCH_BLOCKING
  std::vector<Op> ops;          // by start
  std::vector<HostCall> calls;  // by start
  bool keeps_edges = true;
  std::vector<Edge> edges;
  std::vector<Tie> ties;  // one for each edge

  /// The part that findings are about, and the calls that launched it.
  Interval focus;
  Interval focus_calls;
  Us focus_span = 0;

  std::optional<int> rank() const { return gpu.rank ? gpu.rank : trace->rank; }
  bool is_cpu() const { return trace->format == trace::Trace::Format::abreast && gpu.name == "CPU"; }
  bool is_amd() const { return !calls.empty() && name_of(calls.front()).starts_with("hip"); }
  bool is_cuda() const { return !calls.empty() && !is_cpu() && !is_amd(); }
  /// Our recorder's cost is known, and comes out of the times.
  bool has_our_recorder() const { return trace->format == trace::Trace::Format::abreast && !is_cpu(); }
  std::span<const Op> focus_ops() const { return std::span(ops).subspan(focus.first, focus.size()); }

  static Node start_of(Index op) { return 2 * op; }
  static Node done_of(Index op) { return 2 * op + 1; }
  Node call_start(Index call) const { return 2 * (static_cast<Index>(ops.size()) + call); }
  Node call_end(Index call) const { return call_start(call) + 1; }

  void link(Node from, Node to, Us delay, Tie tie) {
    if (!keeps_edges) return;
    edges.push_back({from, to, delay > 0 ? delay : 0});
    ties.push_back(tie);
  }

  std::string_view name_of(const Op& op) const { return trace->names[op.recorded->name]; }
  std::string_view name_of(const HostCall& call) const {
    return trace->names[trace->calls[call.recorded].name];
  }
  Index number_of(const HostCall& call) const { return static_cast<Index>(&call - calls.data()); }
  Index thread_of(const HostCall& call) const { return trace->calls[call.recorded].thread; }
  const trace::GpuStream& stream_of(const Op& op) const { return trace->streams[op.stream()]; }

  bool is_in_graph(const Op& op) const {
    return op.call != none && calls[op.call].kind == CallKind::graph_launch;
  }
  /// It leaves most of the GPU to others.
  bool is_narrow(const Op& op) const {
    return op.fill > 0 && (op.fill <= 0.25F || op.recorded->size <= gpu.sms / 2);
  }
  bool share_a_context(const Op& one, const Op& other) const;

  /// How long the GPU stood empty though the operation had been launched; 0 for a launch's usual delay.
  Us idle_after_launch(const Op& op) const;

  /// From the first start to the last end.
  Us span(Interval part) const;
  Interval calls_that_launch(Interval part) const;
  void focus_on(Interval part);
};

/// `operations` are one device's, and `calls` those to look at, by their numbers in the trace, which must
/// outlive the model. Only a replay needs the edges, which are a third of its memory.
Model build_model(const trace::Trace& trace, const std::vector<Index>& operations, Interval calls,
                  bool keeps_edges);

}  // namespace abreast::detail::explain
