#pragma once

#include <algorithm>
#include <unordered_map>

#include "gate/site.hpp"
#include "gate/tally.hpp"
#include "replay/graph_cache.hpp"
#include "replay/stored_graph.hpp"

namespace abreast::detail::gate {

/// The time that may still go into graphs. It is what they have saved, so a program whose windows do not come
/// back often enough loses little.
class Credit {
 public:
  explicit Credit(int slowness) : slowness_(static_cast<float>(slowness)) {}

  void earn(float microseconds) { left_us_ = std::min(left_us_ + microseconds, costs::most_credit_us); }
  bool allows(float for_saving_us = 0) const { return left_us_ + for_saving_us > 0; }

  /// Takes the time for which it lives.
  class [[nodiscard]] Spending {
   public:
    explicit Spending(Credit& credit) : credit_(credit) {}
    ~Spending() { credit_.earn(-microseconds_since(start_) / credit_.slowness_); }
    Spending(const Spending&) = delete;
    Spending& operator=(const Spending&) = delete;

   private:
    Credit& credit_;
    Clock::time_point start_ = Clock::now();
  };

 private:
  float slowness_;
  float left_us_ = costs::first_credit_us;
};

/// How often windows that have no graph have come. Two that share a count only get theirs sooner.
class Sightings {
 public:
  std::uint64_t add(const GraphKey& key) {
    if (counts_.size() == costs::most_sighted_windows) counts_.clear();
    return ++counts_[std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(key.data()), 8 * key.size()})];
  }

 private:
  std::unordered_map<std::size_t, std::uint64_t> counts_;
};

/// A window's graph, which takes the arguments of each window of its shape.
struct WindowGraph : std::enable_shared_from_this<WindowGraph> {
  /// Throws Error, and then none of the calls has been issued.
  void build(Site& site, std::unique_ptr<StoredGraph> placed, Tally& tally);
  void launch(Site& site, Calls calls, std::span<const CUstream> streams, Tally& tally);

  bool takes_longer_than(float microseconds) const {
    return durations.samples() >= costs::timed_replays && durations.estimate() > microseconds;
  }

  std::unique_ptr<StoredGraph> graph;  // null for a window that is better without
  std::vector<std::uint32_t> nodes;    // of each call
  bool names_memory = false;           // in a copy or a fill, which the driver may have looked up
  bool is_timed = false;
  Durations durations;
  bool is_being_timed = false;
};

/// Adds what no graph can change of a call, apart from its stream.
void add_shape(GraphKey& key, const Held& call);

}  // namespace abreast::detail::gate
