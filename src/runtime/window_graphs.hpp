#pragma once

#include <future>
#include <list>
#include <memory>
#include <vector>

#include "runtime/scheduler.hpp"
#include "runtime/stored_graph.hpp"

namespace abreast::detail {

/// Graphs for windows that keep coming back in one shape.
///
/// With more chains than hardware queues, a chain's next kernel waits for other chains in its queue. A graph
/// has no such queues, and a launch costs it a tenth as much. But it takes three launches' time a node to
/// build, and it starts and ends as a whole. So only a window that comes back gets one, and only if its
/// kernels are all short, or it is wide and even.
class WindowGraphs {
 public:
  struct Entry {
    std::vector<std::uintptr_t> shape;
    std::uint64_t sightings = 0;
    std::future<std::unique_ptr<StoredGraph>> building{};
    std::unique_ptr<StoredGraph> graph{};
    TaskId last_replay = 0;        // one of its tasks
    bool watches_batches = false;  // of kernels that were short, and cannot be timed inside it
    Durations durations{};
  };

  WindowGraphs(Device& device, const TaskTable& tasks, Scheduler& scheduler)
      : device_(device), tasks_(tasks), scheduler_(scheduler) {}

  /// A graph that holds these groups' launches, or null where they are to go on lanes.
  Entry* find(Members wave, std::span<const Group> groups, Share share);

 private:
  static constexpr std::size_t max_entries = 8;
  static constexpr std::size_t min_steps = 8;
  // Past this, comparing a batch with the graph's costs about as much as launching it.
  static constexpr std::size_t max_mean_batch = 32;
  static constexpr std::uint32_t build_at_sighting = 3;

  bool suits(Members wave, std::span<const Group> groups);
  bool has_slowed(Entry& entry, Members wave, std::span<const Group> groups);
  bool is_even(Members wave);
  bool starts_as_a_whole(Members wave, const Entry& entry) const;
  Entry* look_up(std::span<const Group> groups, Share share);

  Device& device_;
  const TaskTable& tasks_;
  Scheduler& scheduler_;
  std::list<Entry> entries_;  // the latest first
  std::vector<std::uintptr_t> shape_;
  std::vector<float> path_us_;
};

}  // namespace abreast::detail
