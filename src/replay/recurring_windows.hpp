#pragma once

#include <future>
#include <memory>

#include "passes/lanes.hpp"
#include "replay/graph_cache.hpp"
#include "replay/stored_graph.hpp"

namespace abreast::detail {

/// Graphs for windows that keep coming back in one shape.
///
/// With more chains than hardware queues, a chain's next kernel waits for other chains in its queue. A graph
/// has no such queues, and a launch costs it a tenth as much. But it is slow to build, and it starts and ends
/// as a whole. So only a window that comes back gets one, if its kernels are all short, or it is wide and
/// even.
class RecurringWindows {
 public:
  struct Entry {
    bool is_building() const;

    std::uint64_t sightings = 0;
    std::future<std::unique_ptr<StoredGraph>> building{};
    std::unique_ptr<StoredGraph> graph{};
    Mark last_replay{};
    bool watches_batches = false;  // of kernels that were short, and cannot be timed inside it
    Durations durations{};
  };

  RecurringWindows(Device& device, const Lanes& lanes) : device_(device), lanes_(lanes) {}

  /// A graph that holds the window's launches and may follow `needs`, or null where they are to go on lanes.
  /// Then the window may have been given steps that suit lanes.
  Entry* find(Program& window, const Needs& needs, const CostModel& model);

  /// Without this, `find` takes its window to be the one that it was last given.
  void note_new_window() { set_for_window_ = nullptr; }

 private:
  bool suits(const Program& batched) const;
  Entry* look_up(Program& window, const CostModel& model);
  bool is_running(const Entry& entry) const;

  Device& device_;
  const Lanes& lanes_;
  GraphCache<Entry> cache_;
  GraphKey key_;
  Entry* set_for_window_ = nullptr;  // its graph has the window's arguments already
};

}  // namespace abreast::detail
