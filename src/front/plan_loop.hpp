#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "front/plan_layout.hpp"

namespace abreast::detail {

/// A plan that is one graph, as the body of a loop on the device. Its Params keep the values that it was made
/// with.
class PlanLoop {
 public:
  /// `run` is the request for one run of the plan, and `body` a layout that nothing else uses.
  PlanLoop(Core& core, const Request& run, std::shared_ptr<PlanLayout> body, Flag until);

  bool suits(const Request& run, Flag until) const;

  /// Submits `run` as that many turns at most, and waits. Nothing, with nothing submitted, where the device
  /// cannot.
  static std::optional<LoopState> run(const std::shared_ptr<PlanLoop>& loop, Request run, std::uint32_t turns,
                                      const View& flag);

 private:
  Core& core_;
  GraphRun made_for_;
  Flag until_;
  std::shared_ptr<PlanLayout> body_;
  View state_;
  std::unique_ptr<Graph> graph_;
  std::mutex turn_;  // threads would mix up the state
};

}  // namespace abreast::detail
