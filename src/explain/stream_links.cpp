#include "explain/stream_links.hpp"

#include <algorithm>
#include <map>

namespace abreast::detail::explain {
namespace {

using StreamKind = trace::StreamFacts::Kind;

// Where no flags are recorded: CUPTI's number for a process's first default stream, and ROCm's.
bool has_default_number(const trace::GpuStream& stream) { return stream.id == 7 || stream.id == 0; }

void move_to_front(std::vector<Index>& recent, Index stream) {
  constexpr std::size_t most = 8;
  std::erase(recent, stream);
  recent.insert(recent.begin(), stream);
  if (recent.size() > most) recent.pop_back();
}

}  // namespace

StreamLinks::StreamLinks(const Model& model, const LaunchOrder& launches)
    : model_(model), launches_(launches), last_wait_(model.ops.size(), none) {
  find_default_streams();
  add_event_links();
  std::ranges::sort(links_);
}

// A stream that ever ran beside the default one is not fenced by it.
void StreamLinks::find_default_streams() {
  constexpr Us clock_step = 1;
  const Op* on_default = nullptr;
  std::map<Index, Us> running_until;
  for (const Op& op : model_.ops) {
    const trace::GpuStream& stream = model_.stream_of(op);
    if (stream.kind == StreamKind::non_blocking) unfenced_streams_.insert(op.stream());
    if (stream.kind == StreamKind::legacy_default ||
        (stream.kind == StreamKind::unstated && has_default_number(stream))) {
      default_streams_.insert(op.stream());
      on_default = &op;
      for (const auto& [other, end] : std::exchange(running_until, {})) {
        if (end > op.start() + clock_step) unfenced_streams_.insert(other);
      }
    } else if (stream.kind == StreamKind::unstated) {
      running_until[op.stream()] = op.end();
      if (on_default != nullptr && on_default->end() > op.start() + clock_step)
        unfenced_streams_.insert(op.stream());
    }
  }
}

bool StreamLinks::may_fence(const Op& op, const Op& source) const {
  const bool op_is_default = default_streams_.contains(op.stream());
  if (op_is_default == default_streams_.contains(source.stream()) || !model_.share_a_context(op, source))
    return false;
  return !unfenced_streams_.contains(op_is_default ? source.stream() : op.stream());
}

bool StreamLinks::is_stated_fence(const Op& op, const Op& source) const {
  return may_fence(op, source) && (model_.stream_of(op).kind == StreamKind::blocking ||
                                   model_.stream_of(source).kind == StreamKind::blocking);
}

void StreamLinks::add(Index op, Index source, Tie tie) {
  if (source < op && model_.ops[source].done <= model_.ops[op].start()) links_.push_back({op, source, tie});
}

Index StreamLinks::likeliest_source(Index op, Index before_call,
                                    std::span<const Index> recent_streams) const {
  for (const Index stream : recent_streams) {
    const Index source = stream != model_.ops[op].stream() ? launches_.last_on(stream, before_call) : none;
    if (source != none && model_.ops[source].done <= model_.ops[op].start() &&
        model_.share_a_context(model_.ops[op], model_.ops[source]))
      return source;
  }
  return none;
}

// A wait whose stream is not recorded is taken to be for its thread's next launch.
void StreamLinks::add_event_links() {
  struct Thread {
    std::vector<Index> pending;
    Index last_unplaced = none;
    bool follows_graph = false;
  };
  std::map<Index, Thread> threads;
  std::map<Index, std::vector<Index>> pending_on_stream;
  std::vector<Index> recent_streams;
  const auto record_of = [&](Index call) {
    const auto found = model_.trace->waits.find(model_.calls[call].recorded);
    return found != model_.trace->waits.end() ? found->second : trace::WaitRecord{};
  };
  const auto source_of = [&](Index op, Index wait) {
    const trace::WaitRecord record = record_of(wait);
    if (record.event_stream == none || record.event_call == none)
      return likeliest_source(op, wait, recent_streams);
    const auto after = std::ranges::lower_bound(model_.calls, record.event_call, {}, &HostCall::recorded);
    return launches_.last_on(record.event_stream, static_cast<Index>(after - model_.calls.begin()));
  };

  for (Index call = 0; call < model_.calls.size(); ++call) {
    Thread& thread = threads[model_.thread_of(model_.calls[call])];
    if (model_.calls[call].kind == CallKind::make_stream_wait) {
      const Index stream = record_of(call).stream;
      (stream != none ? pending_on_stream[stream] : thread.pending).push_back(call);
      if (stream == none) thread.last_unplaced = call;
    }
    for (const Index number : launches_.launched_by(call)) {
      const Op& op = model_.ops[number];
      const Index previous_call = op.previous != none ? model_.ops[op.previous].call : none;
      if (previous_call == none || thread.last_unplaced > previous_call)
        last_wait_[number] = thread.last_unplaced;
      for (std::vector<Index>* waits : {&thread.pending, &pending_on_stream[op.stream()]}) {
        for (const Index wait : std::exchange(*waits, {})) {
          add(number, source_of(number, wait), Tie::event);
          if (last_wait_[number] == none || wait > last_wait_[number]) last_wait_[number] = wait;
        }
      }
      // A graph's nodes run on streams of their own, in turn with the stream that it was launched on.
      if ((model_.is_in_graph(op) || thread.follows_graph) && previous_call != call)
        add(number, likeliest_source(number, call, recent_streams), Tie::graph);
      for (const Index stream : recent_streams) {
        const Index source = launches_.last_on(stream, call);
        if (source != none && is_stated_fence(op, model_.ops[source]))
          add(number, source, Tie::default_stream);
      }
      thread.follows_graph = model_.is_in_graph(op);
      move_to_front(recent_streams, op.stream());
    }
  }
}

std::span<const StreamLinks::Link> StreamLinks::into(Index op) const {
  return std::ranges::equal_range(links_, op, {}, &Link::op);
}

bool StreamLinks::may_wait_for(Index op, Index source) const {
  const Index launch = model_.ops[source].call;
  return last_wait_[op] != none && (launch == none || launch < last_wait_[op]);
}

}  // namespace abreast::detail::explain
