#include "front/collective.hpp"

#include <atomic>
#include <utility>

#include "front/requests.hpp"

namespace abreast::detail {

namespace {

std::atomic<std::uint64_t> runs_so_far = 0;

}  // namespace

CollectiveRun::CollectiveRun(Core& core, std::function<void()> catching_up)
    : number(++runs_so_far),
      outcome(std::make_shared<Outcome>()),
      catch_up(std::move(catching_up)),
      core_(core) {}

CollectiveRun::Progress CollectiveRun::progress() const {
  core_.check_alive();
  Engine& engine = core_.engine();
  const Lock lock = engine.enter();
  if (outcome->task == 0) return {};
  if (engine.graph.tasks.contains(outcome->task)) engine.poll_all();
  const TaskRecord* task = engine.graph.tasks.find(outcome->task);
  return {task == nullptr || task->stage == Stage::issued, task == nullptr,
          outcome->failure ? std::optional(outcome->failure->message) : std::nullopt};
}

void build(Core& core, const CollectiveCall& call, Operands operands, Request& request) {
  add_declared(request, core, operands, 0, call.reads);
  request.operation = Replay{request.keep(call)->graph.get()};
  request.leads = true;
  request.wholes.clear();  // checking its parts would run it again, on this rank alone
  request.witnesses.push_back(call.witness.get());
  request.why_not_capturable = "Other ranks wait for it, and a replay would not be checked against theirs.";
}

std::shared_ptr<const CollectiveRun> tell_witnesses(Core& core, Request& request,
                                                    std::function<void()> catch_up) {
  if (request.witnesses.empty()) return nullptr;
  this_thread_scope().put_off_signals();
  auto run = std::make_shared<const CollectiveRun>(core, std::move(catch_up));
  request.outcome = run->outcome;
  for (const Witness* witness : std::exchange(request.witnesses, {})) (*witness)(run);
  return run;
}

}  // namespace abreast::detail
