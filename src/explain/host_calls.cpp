#include "explain/host_calls.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

namespace abreast::detail::explain {
namespace {

constexpr Us longest_pause_in_a_poll = 1200;

CallKind kind_by_name(std::string_view name) {
  if (name == "ab.wait") return CallKind::wait_for_event;
  if (name == "ab.poll") return CallKind::poll;
  if (name == "ab.replay") return CallKind::graph_launch;
  for (const std::string_view prefix : {"cuda", "cu", "hip"}) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    break;
  }
  const auto is = [&](auto... starts) { return (name.starts_with(starts) || ...); };
  if (name.find("Async") != std::string_view::npos) return CallKind::other;
  if (is("GraphLaunch")) return CallKind::graph_launch;
  if (is("Memcpy")) return CallKind::blocking_copy;
  if (is("DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize")) return CallKind::wait_for_device;
  if (is("StreamSynchronize")) return CallKind::wait_for_stream;
  if (is("EventSynchronize")) return CallKind::wait_for_event;
  if (is("EventQuery", "StreamQuery")) return CallKind::poll;
  if (is("StreamWaitEvent")) return CallKind::make_stream_wait;
  if (is("Malloc", "MemAlloc", "HostAlloc", "HostMalloc", "HostRegister", "MemHostAlloc", "MemHostRegister",
         "MemCreate", "MemMap", "MemSetAccess"))
    return CallKind::allocate;
  if (is("Free", "MemFree", "HostFree", "HostUnregister", "MemHostUnregister", "MemUnmap", "MemRelease"))
    return CallKind::free;
  return is("ModuleLoad", "LibraryLoad", "FuncLoad") ? CallKind::load : CallKind::other;
}

bool has_overhead(const trace::Trace& trace, const trace::ApiCall& call, trace::Overhead::Kind kind) {
  constexpr int most_to_check = 16;
  auto each = std::ranges::lower_bound(trace.overheads, call.start, {}, &trace::Overhead::start);
  for (int checked = 0; each != trace.overheads.end() && each->start < call.end && checked < most_to_check;
       ++each, ++checked) {
    const bool is_its_own =
        each->process == trace::unknown || each->process == trace.threads[call.thread].process;
    if (each->kind == kind && each->end <= call.end && is_its_own) return true;
  }
  return false;
}

// Three polls at an even pace are a loop that sleeps, however long its pauses are.
std::vector<bool> ends_an_even_pause(const trace::Trace& trace, Interval chosen) {
  std::vector<bool> found(trace.calls.size());
  std::unordered_map<Index, std::array<Index, 2>> latest;  // each thread's calls
  for (Index third = chosen.first; third < chosen.last; ++third) {
    auto& last_two = latest.try_emplace(trace.calls[third].thread, std::array{none, none}).first->second;
    const auto [first, second] = std::exchange(last_two, {last_two[1], third});
    const auto& calls = trace.calls;
    if (first == none || calls[first].name != calls[third].name || calls[second].name != calls[third].name)
      continue;
    const auto [shorter, longer] =
        std::minmax({calls[second].start - calls[first].end, calls[third].start - calls[second].end});
    if (longer - shorter < shorter / 4) found[second] = found[third] = true;
  }
  return found;
}

void collect_calls(Model& model, Interval chosen) {
  constexpr Index launches = none - 1;
  const trace::Trace& trace = *model.trace;
  std::vector<Index> numbers(trace.calls.size(), none);
  std::unordered_map<Index, Index> last_on_thread;
  for (const Op& op : model.ops) {
    if (op.recorded->call == none) continue;
    numbers[op.recorded->call] = launches;
    last_on_thread[trace.calls[op.recorded->call].thread] = none;
  }

  const std::vector<bool> is_paced = ends_an_even_pause(trace, chosen);
  std::unordered_map<trace::Name, CallKind> kinds;
  model.calls.reserve(chosen.size());
  for (Index number = chosen.first; number < chosen.last; ++number) {
    const trace::ApiCall& recorded = trace.calls[number];
    const auto thread = last_on_thread.find(recorded.thread);
    if (thread == last_on_thread.end()) continue;
    const auto [known, is_new] = kinds.try_emplace(recorded.name);
    if (is_new) known->second = kind_by_name(trace.names[recorded.name]);
    HostCall call{.start = us(recorded.start),
                  .end = us(recorded.end),
                  .recorded = number,
                  .previous = thread->second,
                  .kind = known->second};
    // A load that falls inside a wait is another thread's.
    const bool waits = call.kind >= CallKind::wait_for_device && call.kind <= CallKind::poll;
    if (!waits && has_overhead(trace, recorded, trace::Overhead::Kind::loading)) call.kind = CallKind::load;
    if (call.kind == CallKind::other && numbers[number] != launches) continue;
    if (call.kind == CallKind::other) call.kind = CallKind::launch;

    if (call.previous != none) {
      HostCall& last = model.calls[call.previous];
      const bool is_inside = call.start < last.end && call.end <= last.end;  // the driver's, in the runtime's
      const bool goes_on_polling = call.kind == CallKind::poll && last.kind == CallKind::poll &&
                                   (call.start - last.end < longest_pause_in_a_poll || is_paced[number]);
      // A wait of ours with a time limit is an ab.poll each time that the limit passes.
      const bool waits_again = call.kind == CallKind::wait_for_event &&
                               call.start - last.end < longest_pause_in_a_poll &&
                               trace.names[trace.calls[last.recorded].name] == "ab.poll";
      if (waits_again) last.kind = call.kind, last.recorded = number;
      if (is_inside || goes_on_polling || waits_again) {
        last.end = std::max(last.end, call.end);
        numbers[number] = call.previous;
        continue;
      }
      call.start = std::max(call.start, last.end);
    }
    numbers[number] = thread->second = static_cast<Index>(model.calls.size());
    model.calls.push_back(call);
  }

  for (auto op = static_cast<Index>(model.ops.size()); op-- > 0;) {
    if (model.ops[op].recorded->call == none) continue;
    model.ops[op].call = numbers[model.ops[op].recorded->call];
    model.calls[model.ops[op].call].first_op = op;
  }
}

// A slow call can outlast a tiny kernel, so longer kernels must show it too.
bool launches_block(const Model& model) {
  constexpr double nearly_all = 0.9;
  double kernels = 0;
  double blocked = 0;
  Us time = 0;
  Us blocked_time = 0;
  bool any_long = false;
  for (const Op& op : model.ops) {
    if (!op.is_kernel() || op.call == none || model.calls[op.call].kind != CallKind::launch) continue;
    const HostCall& call = model.calls[op.call];
    ++kernels, time += op.duration();
    if (call.end < op.end() || call.start > op.start()) continue;
    ++blocked, blocked_time += op.duration();
    any_long = any_long || op.duration() > promptly;
  }
  return any_long && blocked >= std::max(2.0, nearly_all * kernels) && blocked_time >= nearly_all * time;
}

// For traces with no records of loading. A launch into a full queue is slow too, but its kernel starts much
// later.
bool looks_like_a_load(const Model& model, const HostCall& call) {
  constexpr Us slow_launch = 300;
  const Op& op = model.ops[call.first_op];
  return model.trace->format != trace::Trace::Format::abreast && op.is_kernel() &&
         std::min(call.end, op.start()) - call.start > slow_launch && op.start() - call.end < 4 * promptly &&
         (op.previous == none || op.start() - model.ops[op.previous].done > promptly) &&
         !has_overhead(*model.trace, model.trace->calls[call.recorded], trace::Overhead::Kind::profiler);
}

// A load begins before the call that shows it. The CUDA runtime first looks the kernel up, and unpacks its
// module by calls that only our own recorder sees.
void add_unseen_loading(const Model& model, HostCall& load) {
  const Us longest = model.trace->format == trace::Trace::Format::abreast ? 250 : 20'000;
  if (load.previous != none && load.first_op != none)
    load.start = std::max(model.calls[load.previous].end, load.start - longest);
}

Activity activity_of_copy(const HostCall& call, const Op& copy) {
  if (is_large_pageable(copy)) return Activity::pageable_copy;
  const bool to_pageable = copy.recorded->direction == Operation::Direction::download &&
                           copy.recorded->host_memory == Operation::HostMemory::pageable;
  const bool blocks = to_pageable || (call.kind == CallKind::blocking_copy && call.end > copy.start());
  return blocks ? Activity::waiting : Activity::launching;
}

Activity activity_of(const Model& model, const HostCall& call) {
  switch (call.kind) {
    case CallKind::wait_for_device:
    case CallKind::wait_for_event:
      return Activity::waiting;
    case CallKind::wait_for_stream: {
      // Libraries follow a copy of ordinary memory with a wait that is part of it.
      const HostCall* last = call.previous != none ? &model.calls[call.previous] : nullptr;
      const bool ends_a_copy = last != nullptr && last->first_op != none &&
                               last->activity == Activity::pageable_copy &&
                               call.start - last->end < slow_launch_interval;
      return ends_a_copy ? Activity::pageable_copy : Activity::waiting;
    }
    case CallKind::poll:
      return Activity::computing;
    case CallKind::allocate:
    case CallKind::free:
      return Activity::allocating;
    case CallKind::load:
      return Activity::loading;
    case CallKind::launch:
    case CallKind::blocking_copy:
      if (call.first_op == none) return Activity::waiting;  // a copy on another GPU
      return model.ops[call.first_op].is_kernel() ? Activity::launching
                                                  : activity_of_copy(call, model.ops[call.first_op]);
    default:
      return Activity::launching;
  }
}

}  // namespace

void add_host_calls(Model& model, Interval recorded) {
  collect_calls(model, recorded);
  // On the CPU device, the worker may just have taken the launching thread's core.
  model.launches_block = !model.is_cpu() && launches_block(model);
  std::unordered_set<trace::Name> launched;
  for (HostCall& call : model.calls) {
    if (call.kind == CallKind::launch && launched.insert(model.ops[call.first_op].recorded->name).second &&
        looks_like_a_load(model, call))
      call.kind = CallKind::load;
    if (call.kind == CallKind::load) add_unseen_loading(model, call);
    call.activity = activity_of(model, call);
    if (model.launches_block && call.kind == CallKind::launch && model.ops[call.first_op].is_kernel())
      call.activity = Activity::blocked_launch;
  }
}

}  // namespace abreast::detail::explain
