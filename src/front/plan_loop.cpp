#include "front/plan_loop.hpp"

#include <algorithm>

#include "front/collective.hpp"
#include "front/requests.hpp"

namespace abreast::detail {
namespace {

const GraphRun& graph_run_of(const Request& request) { return *std::get<Rerun>(request.operation).run; }

// Tells the witnesses of a loop's collective work of each turn after the first, once.
class LaterTurns {
 public:
  LaterTurns(const Request& request, std::uint32_t turns) : untold_(turns - 1) {
    for (const Witness* witness : request.witnesses) witnesses_.push_back(*witness);
  }

  void tell_up_to(std::uint32_t turns_left) {
    const std::lock_guard lock(mutex_);
    for (const auto whole = run.lock(); whole && untold_ > turns_left; --untold_) {
      for (const Witness& witness : witnesses_) witness(whole);
    }
  }

  void close() {
    const std::lock_guard lock(mutex_);
    untold_ = 0;
  }

  std::weak_ptr<const CollectiveRun> run;

 private:
  std::mutex mutex_;
  std::vector<Witness> witnesses_;
  std::uint32_t untold_;
};

}  // namespace

PlanLoop::PlanLoop(Core& core, const Request& run, std::shared_ptr<PlanLayout> body, Flag until)
    : core_(core),
      made_for_{.graph = graph_run_of(run).graph, .plan = nullptr, .patches = graph_run_of(run).patches},
      until_(until),
      body_(std::move(body)),
      state_(allocate_array(core, 1, element_of<LoopState>, Memory::device)) {
  StoredGraph& graph = *body_->segments.front().graph;
  core.naming_faults([&] {
    const LoopState ended;
    core.device().upload(state_.data, &ended, sizeof ended);
    graph_ =
        core.device().prepare_loop(graph.build(core.device()), until, static_cast<LoopState*>(state_.data));
  });
}

bool PlanLoop::suits(const Request& run, Flag until) const {
  const GraphRun& now = graph_run_of(run);
  return until == until_ && now.graph == made_for_.graph &&
         std::ranges::equal(now.patches, made_for_.patches, {}, &GraphRun::Patch::arguments,
                            &GraphRun::Patch::arguments);
}

std::optional<LoopState> PlanLoop::run(const std::shared_ptr<PlanLoop>& loop, Request run,
                                       std::uint32_t turns, const View& flag) {
  const std::unique_lock turn(loop->turn_, std::try_to_lock);
  if (!loop->graph_ || !turn) return std::nullopt;
  LoopState state{.turns_left = turns};
  upload(as_operand(loop->state_), loop->state_.element, {&state, 1});
  run.operation = Replay{loop->graph_.get()};
  run.owned.push_back({loop});
  add_access(run, loop->core_, as_operand(loop->state_), 0, true, {});
  add_access(run, loop->core_, as_operand(flag), 0, false, {});
  const auto later = std::make_shared<LaterTurns>(run, turns);
  const auto catch_up = [later, &device = loop->core_.device(), on_the_device = loop->state_] {
    LoopState now;
    device.download(&now, on_the_device.data, sizeof now);
    // Else it has ended, or this is still what the last one left.
    if (now.turns_left != 0 && now.is_stopped == 0) later->tell_up_to(now.turns_left - 1);
  };
  const auto first = tell_witnesses(loop->core_, run, catch_up);
  later->run = first;
  submit(loop->core_, run);
  download(&state, 1, loop->state_);
  later->tell_up_to(state.turns_left);
  later->close();
  return state;
}

}  // namespace abreast::detail
