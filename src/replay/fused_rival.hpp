#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "replay/stored_graph.hpp"

namespace abreast::detail {

/// A second graph for a program, with its chains fused. It is compiled and built in the background once the
/// first keeps being replayed. Then both are timed on the user's own runs, and the faster one stays in use.
class FusedRival {
 public:
  /// Null where no launch of one block follows another.
  static std::unique_ptr<FusedRival> of(StoredGraph& plain, const CostModel& model);

  FusedRival(StoredGraph& plain, const CostModel& model) : plain_(plain), model_(model) {}

  StoredGraph::Choice choose(Device& device, bool may_time);
  void replace(std::uint32_t node, const Operation& operation);

  // Any thread may call these.
  const StoredGraph& winner() const { return state_ == State::won ? *fused_ : plain_; }
  std::string describe() const;

 private:
  enum class State : std::uint8_t { waiting, building, built, racing, won, lost, refused, reshaped };
  struct Runner {
    Durations durations;
    std::uint32_t timed = 0;
  };

  void start(Device& device);
  State build(Device& device, Program program, const std::stop_token& stop);
  void take_up();
  void judge();

  StoredGraph& plain_;
  CostModel model_;
  std::uint64_t replays_ = 0;
  Runner plain_runs_;
  Runner fused_runs_;

  // The builder sets these two before it leaves `building`.
  std::unique_ptr<StoredGraph> fused_;
  std::string why_refused_;
  std::string obstacle_;  // of a kernel that breaks a chain
  std::atomic<State> state_ = State::waiting;
  std::jthread builder_;
};

}  // namespace abreast::detail
