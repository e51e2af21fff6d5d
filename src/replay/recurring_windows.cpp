#include "replay/recurring_windows.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "passes/passes.hpp"

namespace abreast::detail {
namespace {

bool is_short(const Node& node) { return node.duration_us <= costs::short_us; }

bool fits_a_graph(const Node& node) {
  return is<Launch, Join>(node.operation) && !needs_whole_gpu(node.operation) &&
         node.duration_us != unmeasured;
}

// What the batches of such a node depend on is all in `sizes_of`. Its grid cannot overflow a batch's.
bool batches_by_shape(const Node& node) {
  const auto* launch = std::get_if<Launch>(&node.operation);
  return is_short(node) && node.delay_us <= costs::short_us &&
         (launch == nullptr || launch->grid.count() <= UINT16_MAX);
}

// There, launches cost more.
bool may_batch_only_on_lanes(const Node& node) {
  return !is_short(node) && std::get<Launch>(node.operation).kernel->batch_capacity != 0;
}

std::uint64_t sizes_of(const Launch& launch, std::uint32_t sms) {
  if (launch.kernel->batch_capacity == 0) return 0;
  const auto [x, y, z] = launch.block;
  return x | std::uint64_t{y} << 16 | std::uint64_t{z} << 32 | std::uint64_t{launch.is_narrow(sms)} << 48;
}

bool is_even(const Program& window) {
  std::vector<float> path_us;
  std::vector<bool> is_continued(window.size());
  for (const Node& node : window.nodes()) {
    float start_us = 0;
    for (const Edge edge : window.follows(node)) {
      is_continued[edge.node] = true;
      start_us = std::max(start_us, path_us[edge.node]);
    }
    path_us.push_back(start_us + std::max(node.duration_us, costs::short_us));
  }
  const float longest_us = std::ranges::max(path_us);
  for (std::uint32_t node = 0; node < window.size(); ++node) {
    if (!is_continued[node] && path_us[node] * costs::most_unevenness < longest_us) return false;
  }
  return true;
}

// New arguments may make a batch's members long and unequal. Then the window goes on lanes, to time them
// again.
bool has_slowed(RecurringWindows::Entry& entry, const Program& window, std::uint32_t sms) {
  const std::size_t steps = entry.graph->program().steps.groups.size();
  if (entry.durations.estimate() <= costs::slowed_step_us * static_cast<float>(steps)) return false;
  entry.durations.forget();
  for (const Node& node : window.nodes()) {
    if (const auto* launch = std::get_if<Launch>(&node.operation)) launch->durations(sms).sample_again();
  }
  return true;
}

}  // namespace

bool RecurringWindows::Entry::is_building() const {
  return building.valid() && building.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

RecurringWindows::Entry* RecurringWindows::find(Program& window, const Needs& needs, const CostModel& model) {
  if (set_for_window_ != nullptr && key_.front() != model.reserved.rest) note_new_window();
  Entry* const entry = set_for_window_ != nullptr ? set_for_window_ : look_up(window, model);
  if (entry == nullptr) return nullptr;
  try {
    if (++entry->sightings == costs::sightings_to_build) {
      entry->building = std::async(std::launch::async, [&device = device_, window, model]() mutable {
        auto graph = std::make_unique<StoredGraph>(std::move(window), model);
        graph->build(device);
        return graph;
      });
      return nullptr;
    }
    if (entry->building.valid() && !entry->is_building()) entry->graph = entry->building.get();
  } catch (const std::runtime_error&) {
    return nullptr;  // Lanes give the same results, and will meet a fault themselves.
  }
  // A graph waits for its own last replay, which must be no more than the window needs.
  const auto follows_replay = [last = entry->last_replay](const Needs::Need& need) {
    return need.mark.lane == last.lane && need.mark.count >= last.count;
  };
  if (!entry->graph || (is_running(*entry) && std::ranges::none_of(needs.all(), follows_replay)) ||
      has_slowed(*entry, window, model.sms))
    return nullptr;
  if (set_for_window_ != nullptr) return entry;

  entry->watches_batches = entry->graph->program().steps.groups.size() < window.size();
  for (std::uint32_t node = 0; node < window.size(); ++node) {
    entry->watches_batches = entry->watches_batches && is_short(window[node]);
    entry->graph->replace(node, window[node].operation);
  }
  return set_for_window_ = entry;
}

bool RecurringWindows::is_running(const Entry& entry) const {
  return entry.last_replay.count != 0 && lanes_.reached(entry.last_replay.lane) < entry.last_replay.count;
}

bool RecurringWindows::suits(const Program& batched) const {
  const std::vector<Group>& steps = batched.steps.groups;
  if (steps.size() < costs::least_graph_steps) return false;
  const std::size_t levels = steps.back().level + 1;
  return std::ranges::all_of(batched.nodes(), is_short) ||
         (levels > 1 && steps.size() > levels * device_.info().hardware_queues && is_even(batched));
}

// Short kernels' batches follow from the window's shape, so such a window that has been seen needs no pass.
RecurringWindows::Entry* RecurringWindows::look_up(Program& window, const CostModel& model) {
  if (device_.info().hardware_queues == 0 || window.size() < costs::least_graph_steps) return nullptr;
  bool by_shape = true;
  key_.assign(1, model.reserved.rest);
  for (const Node& node : window.nodes()) {
    if (!fits_a_graph(node)) return nullptr;
    by_shape = by_shape && batches_by_shape(node);
    const auto* launch = std::get_if<Launch>(&node.operation);
    key_.push_back(launch != nullptr ? reinterpret_cast<std::uintptr_t>(launch->kernel) : 0);
    key_.push_back(launch != nullptr && is_short(node) ? sizes_of(*launch, model.sms) : 0);
    key_.push_back(node.follows.size);
    for (const Edge edge : window.follows(node)) key_.push_back(edge.node);
  }
  if (auto found = by_shape ? cache_.find(key_) : nullptr) return found.get();

  window = batch(std::move(window), model);
  const bool is_suited = suits(window);
  if (!by_shape) {
    key_.push_back(UINT64_MAX);  // no kernel is there
    for (const Node& node : window.nodes()) key_.push_back(node.step);
    if (std::ranges::any_of(window.nodes(), may_batch_only_on_lanes)) window.steps.groups.clear();
  }
  if (!is_suited) return nullptr;
  if (auto found = cache_.find(key_)) return found.get();
  const Entry* oldest = cache_.next_to_go();
  if (oldest != nullptr && (is_running(*oldest) || oldest->is_building())) return nullptr;
  return cache_.add(key_, std::make_shared<Entry>()).get();
}

}  // namespace abreast::detail
