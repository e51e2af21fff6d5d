#include "engine/lane_progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace abreast::detail {

Lane LaneProgress::open(Lane lane) {
  if (lane < states_.size()) return lane;
  states_.emplace_back();
  device_.open(lane, lanes.kind(lane));
  return lane;
}

void LaneProgress::add(Members members, Mark at) {
  LaneState& state = states_[at.lane];
  for (TaskRecord* task : members) {
    (state.oldest == nullptr ? state.oldest : state.newest->next_on_lane) = task;
    state.newest = task;
    task->next_on_lane = nullptr;
    graph_.issued(*task, at);
  }
  if (fault_) reach(at);
}

void LaneProgress::poll(Lane lane) {
  if (lanes.backlog(lane) == 0) return;
  guarded([&] {
    samples_.clear();
    const std::uint64_t count = device_.poll(lane, samples_);
    auto& timings = states_[lane].timings;
    for (; !timings.empty() && timings.front().count <= count; timings.pop_front()) {
      const auto sample = std::ranges::find(samples_, timings.front().count, &Sample::count);
      if (sample != samples_.end())
        timings.front().durations->add(sample->microseconds / timings.front().waves);
    }
    reach({lane, count});
  });
}

void LaneProgress::poll_all() {
  for (Lane lane = 0; lane < states_.size(); ++lane) poll(lane);
}

void LaneProgress::poll_watched() {
  for (Lane lane = 0; lane < states_.size(); ++lane) {
    if (states_[lane].watched != 0) poll(lane);
  }
}

void LaneProgress::watch(Mark mark) {
  LaneState& state = states_[mark.lane];
  if (mark.count <= std::max(state.watched, lanes.reached(mark.lane))) return;
  if (state.watched == 0) ++watched_lanes_;
  state.watched = mark.count;
}

void LaneProgress::wait(Mark mark, Lock& lock, Deadline deadline) {
  guarded([&] { device_.wait(mark, lock, deadline); });
  poll(mark.lane);
}

void LaneProgress::hand_over(Stream stream, std::span<const TaskId> issued, Lock& lock) {
  Needs needs;
  for (const TaskId id : issued) {
    if (const TaskRecord* task = graph_.tasks.find(id)) needs.add(task->at, {});
  }
  boost::container::small_vector<Mark, 8> marks;
  for (const auto& need : needs.all()) marks.push_back(need.mark);
  if (marks.empty() || fault_) return;
  try {
    device_.hand_over(stream, {marks.data(), marks.size()}, lock);
  } catch (const std::exception&) {
    // The stream may have been destroyed. Waiting here orders whatever its owner does next.
    for (const Mark mark : marks) wait(mark, lock);
  }
}

void LaneProgress::reach(Mark mark) {
  lanes.reach(mark);
  LaneState& state = states_[mark.lane];
  while (state.oldest != nullptr && state.oldest->at.count <= mark.count) {
    graph_.finish(*std::exchange(state.oldest, state.oldest->next_on_lane));
  }
  if (state.watched != 0 && state.watched <= mark.count) {
    state.watched = 0;
    --watched_lanes_;
  }
}

void LaneProgress::throw_fault() {
  fault_raised_ = true;
  throw DeviceFault(*fault_);
}

void LaneProgress::print_unraised_fault() {
  if (fault_ && !std::exchange(fault_raised_, true)) std::fprintf(stderr, "abreast: %s\n", fault_->what());
}

void LaneProgress::abandon(const DeviceError& cause) {
  if (fault_) return;
  fault_.emplace(
      fmt::format("{}{} The device cannot be used again in this process.", cause.what(), tasks_in_flight()),
      cause.status());
  for (Lane lane = 0; lane < states_.size(); ++lane) reach({lane, lanes.reached(lane) + lanes.backlog(lane)});
}

std::string LaneProgress::tasks_in_flight() const {
  constexpr std::size_t max_names = 16;
  std::vector<std::pair<std::string_view, std::size_t>> counts;
  std::size_t unnamed = 0;
  for (const LaneState& state : states_) {
    for (const TaskRecord* task = state.oldest; task != nullptr; task = task->next_on_lane) {
      const auto known = std::ranges::find(counts, task->name(), &decltype(counts)::value_type::first);
      if (known != counts.end()) {
        ++known->second;
      } else if (counts.size() < max_names) {
        counts.emplace_back(task->name(), 1);
      } else {
        ++unnamed;
      }
    }
  }
  if (counts.empty()) return " No task of this runtime was in flight.";

  std::vector<std::string> names;
  names.reserve(counts.size() + 1);
  for (const auto& [name, count] : counts)
    names.push_back(count == 1 ? std::string(name) : fmt::format("{} (x{})", name, count));
  if (unnamed != 0) names.push_back(fmt::format("{} more", unnamed));
  return fmt::format(" Tasks in flight: {}.{}", fmt::join(names, ", "),
                     is_serial_ ? "" : " Run with ABREAST_SERIAL=1 to find the one at fault.");
}

}  // namespace abreast::detail
