#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "front/loop_pace.hpp"
#include "replay/graph_cache.hpp"
#include "replay/stored_graph.hpp"
#include "watch/comparison.hpp"
#include "watch/words.hpp"

namespace abreast::detail::watch {

/// What the caller knows of a watched call's memory.
struct Surroundings {
  std::vector<Range> kept;   // its blocks that stay allocated, and unused by others, while the Replayer lives
  std::vector<Range> fixed;  // arrays that it reaches other than as inputs
  std::vector<Range> results;   // to be copied out at each run
  std::vector<Stream> streams;  // that the results' new memory is ordered by
};

/// Runs a watched call's work again, on its own streams, as a graph. One thread at a time may use it.
class Replayer {
 public:
  /// Throws ArgumentError with a reason that completes "it ...". The sighting must outlive it.
  Replayer(const Driver& driver, Device& device, const Sighting& sighting, Movement movement,
           Surroundings surroundings);
  ~Replayer();
  Replayer(const Replayer&) = delete;
  Replayer& operator=(const Replayer&) = delete;

  enum class Outcome : std::uint8_t { queued, unseen_addresses, stream_is_captured };

  /// `starts` has each input's start, and then where each result is to go. After a throw nothing was queued.
  Outcome run(std::span<const std::uint64_t> starts);

  /// Runs the work up to `times` times, until the flag is true after one, and waits for that. It comes back
  /// sooner from a long loop. The starts have been accepted by `run`, and the results are not copied out.
  /// Nothing, with nothing run, where the device cannot.
  std::optional<Looped> loop(std::span<const std::uint64_t> starts, std::size_t times, Flag until);

 private:
  struct Instance {
    std::unique_ptr<StoredGraph> graph;
    std::vector<std::uint64_t> starts;
  };

  struct Loop {
    std::vector<std::uint64_t> starts;
    Flag until;
    Buffer state;
    std::unique_ptr<Graph> graph;
    Buffer state_on_host{};
  };

  Loop make_loop(std::span<const std::uint64_t> starts, Flag until);
  LoopState run_loop(std::uint32_t turns);
  void add_results(std::span<const Range> results);
  void move_temporaries(std::span<const Range> kept);
  void keep_uploads();
  bool accepts(std::span<const std::uint64_t> starts) const;
  Instance& instance_for(std::span<const std::uint64_t> starts);
  template <class Target>
  void move_slots(Target& target, const Program& program, std::span<const std::uint64_t> from,
                  std::span<const std::uint64_t> to);
  void launch(Graph& graph);
  void check(CUresult status) const;

  const Driver& driver_;
  Device& device_;
  const Sighting& sighting_;
  Movement movement_;
  std::vector<std::uint32_t> may_not_carry_;  // inputs
  std::vector<Range> fixed_;
  std::vector<Stream> streams_;  // the graph goes on the first
  Program program_;
  std::vector<std::uint64_t> starts_;  // that it has
  std::vector<Buffer> temporaries_;
  CUevent event_ = nullptr;

  GraphCache<Instance> settled_;  // for arrays that come back
  Instance roaming_;
  std::deque<GraphKey> met_lately_;
  GraphKey key_;
  Loop loop_;
  LoopPace pace_;
  Words words_;
  Counters counters_;
};

/// Whether any word of these nodes lies in one of the ranges.
bool touches(std::span<const Node> nodes, std::span<const Range> ranges);

}  // namespace abreast::detail::watch
