#include "front/plan_loop.hpp"

#include <algorithm>

#include "front/collective.hpp"
#include "front/requests.hpp"

namespace abreast::detail {
namespace {

const GraphRun& graph_run_of(const Request& request) { return *std::get<Rerun>(request.operation).run; }

}  // namespace

PlanLoop::PlanLoop(Core& core, const Request& run, std::shared_ptr<PlanLayout> body, Flag until)
    : core_(core),
      made_for_{.graph = graph_run_of(run).graph, .plan = nullptr, .patches = graph_run_of(run).patches},
      until_(until),
      body_(std::move(body)),
      state_(allocate_array(core, 1, element_of<LoopState>, Memory::device)) {
  StoredGraph& graph = *body_->segments.front().graph;
  core.naming_faults([&] {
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
  const TaskId whole = submit(loop->core_, run);
  download(&state, 1, loop->state_);
  if (run.witnesses.empty()) return state;
  const auto over = std::make_shared<CollectiveRun>(loop->core_);
  over->task = whole;
  for (std::uint32_t later = state.turns_left + 1; later < turns; ++later) {
    for (const Witness* witness : run.witnesses) (*witness)(over);
  }
  return state;
}

}  // namespace abreast::detail
