#include "runtime/window_graphs.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>

namespace abreast::detail {
namespace {

// No chain may end this many times sooner than the longest, or a wait for it alone would suffer.
constexpr float max_unevenness = 4;

bool is_ready(const std::future<std::unique_ptr<StoredGraph>>& building) {
  return building.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

WindowGraphs::Entry* WindowGraphs::find(Members wave, std::span<const Group> groups, Share share) {
  Entry* entry = suits(wave, groups) ? look_up(groups, share) : nullptr;
  if (entry == nullptr) return nullptr;
  try {
    if (++entry->sightings == build_at_sighting) {
      entry->building = std::async(
          std::launch::async,
          [&device = device_, steps = scheduler_.lay_out(
                                  groups, [share](const TaskRecord&) { return share; }, nullptr)]() mutable {
            return std::make_unique<StoredGraph>(device, steps);
          });
      return nullptr;
    }
    if (entry->building.valid() && is_ready(entry->building)) entry->graph = entry->building.get();
  } catch (const std::runtime_error&) {
    return nullptr;  // Lanes give the same results, and will meet a fault themselves.
  }
  if (!entry->graph || !starts_as_a_whole(wave, *entry) || has_slowed(*entry, wave, groups)) return nullptr;

  for (std::size_t step = 0; step < groups.size(); ++step) {
    const Members members = scheduler_.members(groups[step]);
    for (std::size_t member = 0; member < members.size(); ++member) {
      const auto* launch = std::get_if<Launch>(&members[member]->work);
      if (launch != nullptr) entry->graph->set_launch(step, member, *launch);
    }
  }
  return entry;
}

bool WindowGraphs::suits(Members wave, std::span<const Group> groups) {
  const std::uint32_t queues = device_.info().hardware_queues;
  if (queues == 0 || groups.size() < min_steps) return false;
  if (wave.size() > max_mean_batch * groups.size()) return false;

  float slowest_us = 0;
  for (const TaskRecord* task : wave) {
    const bool plain =
        task->kernel != nullptr ? !task->needs_whole_gpu() : std::holds_alternative<Join>(task->work);
    if (!plain || task->skipped || task->duration_us == unmeasured || task->thread != wave.front()->thread)
      return false;
    slowest_us = std::max(slowest_us, task->duration_us);
  }
  if (slowest_us <= Batcher::short_us) return true;
  const std::size_t levels = groups.back().level + 1;
  return levels > 1 && groups.size() > levels * queues && is_even(wave);
}

// New arguments may make a batch's members long and unequal. Then the window goes on lanes, to time them
// again.
bool WindowGraphs::has_slowed(Entry& entry, Members wave, std::span<const Group> groups) {
  const auto is_short = [](const TaskRecord* task) { return task->duration_us <= Batcher::short_us; };
  entry.watches_batches = groups.size() < wave.size() && std::ranges::all_of(wave, is_short);
  if (entry.durations.estimate() <= 2 * Batcher::short_us * static_cast<float>(groups.size())) return false;
  entry.durations.forget();
  for (const TaskRecord* task : wave) {
    if (task->kernel != nullptr) scheduler_.durations(*task).sample_again();
  }
  return true;
}

bool WindowGraphs::is_even(Members wave) {
  // A task's path is negated once a later task continues it, which leaves the chains' ends positive.
  path_us_.resize(wave.size());
  for (const TaskRecord* task : wave) {
    float start_us = 0;
    for (const Dependency& dependency : task->dependencies) {
      const TaskRecord* earlier = tasks_.find(dependency.task);
      if (earlier == nullptr || earlier->stage != Stage::held) continue;
      float& path_us = path_us_[earlier->position];
      path_us = -std::abs(path_us);
      start_us = std::max(start_us, -path_us);
    }
    path_us_[task->position] = start_us + std::max(task->duration_us, Batcher::short_us);
  }
  const float longest_us = *std::ranges::max_element(path_us_);
  return std::ranges::none_of(path_us_, [&](float us) { return us > 0 && us * max_unevenness < longest_us; });
}

// A graph waits for all that any of its tasks needs, and for its own last replay.
bool WindowGraphs::starts_as_a_whole(Members wave, const Entry& entry) const {
  const TaskRecord* replaying = tasks_.find(entry.last_replay);
  bool any_waits = false;
  bool any_could_start = false;
  bool follows_replay = false;
  for (const TaskRecord* task : wave) {
    bool could_start = true;
    for (const Dependency& dependency : task->dependencies) {
      const TaskRecord* earlier = tasks_.find(dependency.task);
      if (earlier == nullptr) continue;
      could_start = false;
      if (earlier->stage == Stage::held) continue;
      any_waits = true;
      follows_replay = follows_replay || (replaying != nullptr && earlier->at == replaying->at);
    }
    any_could_start = any_could_start || could_start;
  }
  return !(any_waits && any_could_start) && (replaying == nullptr || follows_replay);
}

// The shape is all that a graph cannot change: its SMs, kernels, batches and dependencies.
WindowGraphs::Entry* WindowGraphs::look_up(std::span<const Group> groups, Share share) {
  shape_.assign(1, share);
  for (const Group& group : groups) {
    shape_.push_back(group.size);
    for (const TaskRecord* task : scheduler_.members(group)) {
      shape_.push_back(reinterpret_cast<std::uintptr_t>(task->kernel));
      shape_.push_back(task->position);
      for (const Dependency& dependency : task->dependencies) {
        const TaskRecord* earlier = tasks_.find(dependency.task);
        if (earlier != nullptr && earlier->stage == Stage::held) shape_.push_back(earlier->position);
      }
      shape_.push_back(~std::uintptr_t{0});
    }
  }

  const auto found = std::ranges::find(entries_, shape_, &Entry::shape);
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return &entries_.front();
  }
  if (entries_.size() == max_entries) {
    const Entry& oldest = entries_.back();
    if (tasks_.contains(oldest.last_replay) || (oldest.building.valid() && !is_ready(oldest.building)))
      return nullptr;
    entries_.pop_back();
  }
  entries_.emplace_front().shape = shape_;
  return &entries_.front();
}

}  // namespace abreast::detail
