#include "trace/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "trace/sorting.hpp"

namespace abreast::detail::trace {
namespace {

// Profilers sometimes write 0 for a time that they lost. This also keeps every sum of times exact in a
// double.
constexpr Time max_distance = Time{7} * 24 * 3600 * 1'000'000'000;

template <class Key>
Index number_of(std::map<Key, Index>& numbers, const Key& key) {
  return numbers.try_emplace(key, static_cast<Index>(numbers.size())).first->second;
}

// Of an even sample, so that the events keep their order.
template <class Events>
Time median_start(const Events& events) {
  constexpr std::size_t enough = 10'000;
  std::vector<Time> starts;
  for (std::size_t each = 0; each < events.size(); each += 1 + events.size() / enough)
    starts.push_back(events[each].start);
  const auto middle = starts.begin() + std::ssize(starts) / 2;
  std::ranges::nth_element(starts, middle);
  return *middle;
}

}  // namespace

// Correlation numbers repeat across processes.
class Builder::CallFinder {
 public:
  explicit CallFinder(const Trace& trace) : trace_(trace), in_any_(trace.calls.size()) {
    std::iota(in_any_.begin(), in_any_.end(), 0);
    put_in_order(in_any_, [&](Index call) { return trace.calls[call].correlation; });
    has_several_processes =
        !trace.threads.empty() && trace.threads.front().process != trace.threads.back().process;
    if (!has_several_processes) return;
    by_process_ = in_any_;
    put_in_order(by_process_, [&](Index call) { return key_of(call, true); });
  }

  std::int64_t process_of(Index call) const { return trace_.threads[trace_.calls[call].thread].process; }

  /// The last such call that began by `time`, or else the first.
  Index find(std::int64_t correlation, std::int64_t process, Time time = max_distance * 2) const {
    if (correlation <= 0) return none;
    const bool narrows = has_several_processes && process != unknown;
    const auto found = std::ranges::equal_range(near_the_last(narrows ? by_process_ : in_any_, correlation),
                                                std::pair(correlation, narrows ? process : 0), {},
                                                [&](Index call) { return key_of(call, narrows); });
    if (found.empty()) return none;
    const auto later =
        std::ranges::upper_bound(found, time, {}, [&](Index call) { return trace_.calls[call].start; });
    const Index call = later == found.begin() ? *later : *(later - 1);
    return process == unknown || process == process_of(call) ? call : none;
  }

  bool has_several_processes = false;

 private:
  // Searches mostly come in order, so the part around the last one's result is tried first.
  std::span<const Index> near_the_last(std::span<const Index> calls, std::int64_t correlation) const {
    constexpr std::size_t reach = 16;
    const auto of = [&](Index call) { return trace_.calls[call].correlation; };
    const std::size_t first = last_ - std::min(last_, reach);
    std::span<const Index> part = calls.subspan(first, std::min(2 * reach, calls.size() - first));
    if (part.empty() || of(part.front()) >= correlation || of(part.back()) <= correlation) part = calls;
    last_ = static_cast<std::size_t>(std::to_address(std::ranges::lower_bound(part, correlation, {}, of)) -
                                     calls.data());
    return part;
  }

  std::pair<std::int64_t, std::int64_t> key_of(Index call, bool with_process) const {
    return {trace_.calls[call].correlation, with_process ? process_of(call) : 0};
  }

  const Trace& trace_;
  std::vector<Index> in_any_;
  std::vector<Index> by_process_;
  mutable std::size_t last_ = 0;
};

void Builder::add(Operation operation, const StreamKey& stream) {
  operation.stream = number_of(streams_, stream);
  trace.operations.push_back(operation);
}

void Builder::add(ApiCall call, HostThread thread) {
  call.thread = number_of(threads_, thread);
  trace.calls.push_back(call);
}

void Builder::add(HostRange range, HostThread thread) {
  range.thread = number_of(threads_, thread);
  trace.ranges.push_back(range);
}

void Builder::move_to_origin() {
  const Time middle = !trace.operations.empty() ? median_start(trace.operations)
                      : !trace.calls.empty()    ? median_start(trace.calls)
                      : !trace.ranges.empty()   ? median_start(trace.ranges)
                                                : 0;
  const auto is_far = [&](Time time) { return time < middle - max_distance || time > middle + max_distance; };
  const auto for_each_list = [&](const auto& action) {
    action(trace.operations), action(trace.calls), action(trace.ranges), action(trace.overheads);
  };
  std::size_t dropped = 0;
  Time origin = middle;
  for_each_list([&](auto& events) {
    dropped += std::erase_if(events, [&](const auto& event) {
      return is_far(event.start) || is_far(event.end) || event.end < event.start;
    });
    for (const auto& event : events) origin = std::min(origin, event.start);
  });
  for_each_list([&](auto& events) {
    for (auto& event : events) event.start -= origin, event.end -= origin;
  });
  trace.origin = origin;
  if (dropped != 0)
    trace.notes.push_back(fmt::format("Events with impossible times were left out: {}.", dropped));
}

void Builder::number_threads() {
  std::vector<Index> renumbered(threads_.size());
  for (const auto& [thread, number] : threads_) {
    renumbered[number] = static_cast<Index>(trace.threads.size());
    trace.threads.push_back(thread);
  }
  for (ApiCall& call : trace.calls) call.thread = renumbered[call.thread];
  for (HostRange& range : trace.ranges) range.thread = renumbered[range.thread];
}

void Builder::link_operations(const CallFinder& calls) {
  std::vector<StreamKey> keys(streams_.size());
  for (const auto& [key, number] : streams_) keys[number] = key;

  // A stream whose process is not stated goes with the one whose calls fit it most often.
  std::map<std::pair<Index, std::int64_t>, std::size_t> votes;
  for (const Operation& operation : trace.operations) {
    if (keys[operation.stream].process != unknown) continue;
    const Index call = calls.find(operation.correlation, unknown, operation.start);
    if (call != none) ++votes[{operation.stream, calls.process_of(call)}];
  }
  std::vector<std::pair<std::size_t, std::int64_t>> winners(
      keys.size(), {0, trace.threads.empty() ? unknown : trace.threads.front().process});
  for (const auto& [choice, count] : votes)
    winners[choice.first] = std::max(winners[choice.first], {count, choice.second});

  streams_.clear();
  for (Operation& operation : trace.operations) {
    StreamKey key = keys[operation.stream];
    const bool is_stated = key.process != unknown;
    if (!is_stated) key.process = winners[operation.stream].second;
    operation.call = calls.find(operation.correlation, key.process, operation.start);
    if (operation.call == none && !is_stated)
      operation.call = calls.find(operation.correlation, unknown, operation.start);
    if (operation.call != none) key.process = calls.process_of(operation.call);
    operation.stream = number_of(streams_, key);
  }

  std::vector<Index> renumbered(streams_.size());
  for (auto& [key, number] : streams_) {
    number = renumbered[number] = static_cast<Index>(trace.streams.size());
    const auto facts = stream_facts.find({key.process, key.context, key.id});
    trace.streams.push_back({key, facts != stream_facts.end() ? facts->second : StreamFacts{}});
  }
  for (Operation& operation : trace.operations) operation.stream = renumbered[operation.stream];
}

void Builder::link_waits(const CallFinder& calls) {
  // A stream's number is unique in its process, and a wait may give another stream's device.
  std::map<std::pair<std::int64_t, std::int64_t>, Index> streams;
  for (const auto& [key, number] : streams_) streams.try_emplace({key.process, key.id}, number);
  const auto find_stream = [&](StreamKey key) {
    if (const auto exact = streams_.find(key); exact != streams_.end()) return exact->second;
    const auto found = streams.find({key.process, key.id});
    return found == streams.end() ? none : found->second;
  };

  std::map<std::tuple<std::int64_t, std::int64_t, Index>, Index> recorded;  // process, event, call: stream
  for (const EventRecord& record : event_records) {
    const Index call = calls.find(record.correlation, record.stream.process);
    if (call != none) recorded[{record.stream.process, record.event, call}] = find_stream(record.stream);
  }

  for (Wait wait : waits) {
    const Index call = calls.find(wait.correlation, wait.stream.process);
    if (call == none) continue;
    const std::int64_t process = wait.stream.process = calls.process_of(call);
    WaitRecord& record = trace.waits.try_emplace(trace.waits.end(), call)->second;
    record.stream = find_stream(wait.stream);
    wait.stream.id = wait.event_stream;
    record.event_stream = find_stream(wait.stream);
    record.event_call = calls.find(wait.event_correlation, process);
    auto last = recorded.lower_bound({process, wait.event, call});
    if (last == recorded.begin()) continue;
    const auto [its_process, its_event, its_call] = (--last)->first;
    if (its_process != process || its_event != wait.event) continue;
    record.event_stream = last->second;
    record.event_call = its_call;
  }
}

void Builder::link_dependencies() {
  if (trace.dependencies.empty()) return;
  // Their numbers count up from 0, but some operations may have been lost.
  std::vector<Index> places(2 * trace.operations.size(), none);
  for (Index place = 0; place < trace.operations.size(); ++place) {
    if (trace.operations[place].number < places.size()) places[trace.operations[place].number] = place;
  }
  const auto place_of = [&](Index number) { return number < places.size() ? places[number] : none; };
  for (Dependency& each : trace.dependencies)
    each = {place_of(each.operation), place_of(each.earlier), std::clamp<Time>(each.delay, 0, max_distance)};
  std::erase_if(trace.dependencies,
                [](const Dependency& each) { return each.operation == none || each.earlier == none; });
  if (!std::ranges::is_sorted(trace.dependencies)) std::ranges::sort(trace.dependencies);
}

// A GPU's clock can be behind the host's, so that kernels seem to start before their launches.
void Builder::correct_clocks() {
  std::map<std::int64_t, std::pair<std::size_t, std::vector<Time>>>
      by_device;  // its launches, and how early some started
  for (const Operation& operation : trace.operations) {
    if (operation.call == none) continue;
    auto& [launches, early] = by_device[trace.streams[operation.stream].device];
    ++launches;
    if (const Time by = trace.calls[operation.call].start - operation.start; by > 0) early.push_back(by);
  }
  std::map<std::int64_t, Time> shifts;
  for (auto& [device, found] : by_device) {
    auto& [launches, early] = found;
    if (early.size() <= 1 + launches / 100) continue;
    std::ranges::sort(early);
    const Time shift = shifts[device] = early[early.size() * 95 / 100] + 1000;
    trace.notes.push_back(fmt::format(
        "GPU {}'s kernels seem to start before their launches, so its clock was moved {} µs later.", device,
        shift / 1000));
  }
  if (shifts.empty()) return;
  for (Operation& operation : trace.operations) {
    const Time shift = shifts[trace.streams[operation.stream].device];
    operation.start += shift, operation.end += shift;
  }
}

// Each order is total, so the order in the file changes nothing.
Trace Builder::finish() && {
  move_to_origin();
  number_threads();
  const auto sort = [&](auto& events, const auto& key) {
    const auto is_before = [&](const auto& one, const auto& other) {
      const auto order = key(one) <=> key(other);
      return order != 0 ? order < 0 : trace.names[one.name] < trace.names[other.name];
    };
    if (!std::ranges::is_sorted(events, is_before)) std::ranges::sort(events, is_before);
  };
  sort(trace.calls,
       [](const ApiCall& call) { return std::tuple(call.start, -call.end, call.thread, call.correlation); });
  sort(trace.ranges,
       [](const HostRange& range) { return std::tuple(range.thread, range.start, -range.end, range.kind); });
  std::ranges::sort(trace.overheads, {}, [](const Overhead& each) {
    return std::tuple(each.start, each.end, each.kind, each.process);
  });

  const CallFinder calls(trace);
  link_operations(calls);
  link_waits(calls);
  correct_clocks();
  sort(trace.operations,
       [](const Operation& each) { return std::tuple(each.start, each.call, each.end, each.stream); });
  link_dependencies();
  const auto has_first_rank = [&](const auto& gpu) {
    return gpu.second.rank == trace.gpus.begin()->second.rank;
  };
  if (!trace.rank && !trace.gpus.empty() && std::ranges::all_of(trace.gpus, has_first_rank))
    trace.rank = trace.gpus.begin()->second.rank;
  return std::move(trace);
}

}  // namespace abreast::detail::trace
