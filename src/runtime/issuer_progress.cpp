// The half of Issuer that learns how far the lanes have got.

#include <fmt/format.h>

#include <algorithm>

#include "runtime/issuer.hpp"

namespace abreast::detail {

void Issuer::poll(Lane lane) {
  if (lanes_.backlog(lane) == 0) return;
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

void Issuer::poll_all() {
  for (Lane lane = 0; lane < states_.size(); ++lane) poll(lane);
}

void Issuer::poll_watched() {
  for (Lane lane = 0; lane < states_.size(); ++lane) {
    if (states_[lane].watched != 0) poll(lane);
  }
}

void Issuer::watch(Mark mark) {
  LaneState& state = states_[mark.lane];
  if (mark.count <= std::max(state.watched, lanes_.reached(mark.lane))) return;
  if (state.watched == 0) ++watched_lanes_;
  state.watched = mark.count;
}

void Issuer::wait(Mark mark, Device::Lock& lock, Deadline deadline) {
  guarded([&] { device_.wait(mark, lock, deadline); });
  poll(mark.lane);
}

std::optional<Mark> Issuer::next_room() const {
  for (Lane lane = 0; lane < states_.size(); ++lane) {
    if (!states_[lane].stalled.empty() && lanes_.backlog(lane) != 0)
      return Mark{lane, lanes_.reached(lane) + 1};
  }
  return std::nullopt;
}

void Issuer::hand_over(Stream stream, std::span<const TaskId> issued, Device::Lock& lock) {
  Needs needs;
  for (const TaskId id : issued) {
    if (const TaskRecord* task = graph_.tasks.find(id)) needs.add(task->at, {});
  }
  boost::container::small_vector<Mark, 8> marks;
  for (const auto& need : needs.all()) marks.push_back(need.mark);
  if (marks.empty() || fault) return;
  try {
    device_.hand_over(stream, {marks.data(), marks.size()}, lock);
  } catch (const std::exception&) {
    // The stream may have been destroyed. Waiting here orders whatever its owner does next.
    for (const Mark mark : marks) wait(mark, lock);
  }
}

void Issuer::reach(Mark mark) {
  lanes_.reach(mark);
  LaneState& state = states_[mark.lane];
  while (state.oldest != nullptr && state.oldest->at.count <= mark.count) {
    graph_.finish(*std::exchange(state.oldest, state.oldest->next_on_lane));
  }
  if (state.watched != 0 && state.watched <= mark.count) {
    state.watched = 0;
    --watched_lanes_;
  }
}

void Issuer::release(std::span<TaskRecord* const> stalled_group) {
  for (TaskRecord* task : stalled_group) {
    task->stage = Stage::held;
    graph_.released.push_back(task);
  }
  --stalled_groups_;
}

void Issuer::release_lent() {
  for (Lane lane = 0; lane < states_.size(); ++lane) {
    if (lanes_.kind(lane).priority != Priority::ordinary) continue;
    std::erase_if(states_[lane].stalled, [&](const std::vector<TaskRecord*>& group) {
      const bool is_needed = std::ranges::any_of(group, &TaskRecord::expedited);
      if (is_needed) release(group);
      return is_needed;
    });
  }
}

void Issuer::resume_stalled() {
  for (Lane lane = 0; lane < states_.size(); ++lane) {
    auto& stalled = states_[lane].stalled;
    for (std::uint64_t backlog = lanes_.backlog(lane); backlog < max_backlog && !stalled.empty(); ++backlog) {
      release(stalled.front());
      stalled.pop_front();
    }
    if (!stalled.empty())
      watch({lane, lanes_.reached(lane) + std::min<std::uint64_t>(lanes_.backlog(lane), 1)});
  }
}

void Issuer::abandon(const DeviceError& cause) {
  if (fault) return;
  fault.emplace(
      fmt::format("{}{} The device cannot be used again in this process.", cause.what(), tasks_in_flight()),
      cause.status());
  for (Lane lane = 0; lane < states_.size(); ++lane)
    reach({lane, lanes_.reached(lane) + lanes_.backlog(lane)});
}

std::string Issuer::tasks_in_flight() const {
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
                     settings_.serial ? "" : " Run with ABREAST_SERIAL=1 to find the one at fault.");
}

}  // namespace abreast::detail
