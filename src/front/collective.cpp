#include "front/collective.hpp"

#include "front/requests.hpp"

namespace abreast::detail {

CollectiveRun::CollectiveRun(Core& core) : outcome(std::make_shared<Outcome>()), core_(core) {}

bool CollectiveRun::has_finished() const {
  const TaskId id = task;
  {
    const Lock lock = core_.engine().enter();
    if (id == 0 || !core_.engine().graph.tasks.contains(id)) return id != 0;
  }
  return core_.engine().waits.has_finished(id);
}

std::optional<std::string> CollectiveRun::why_skipped() const {
  const Lock lock = core_.engine().enter();
  return outcome->failure ? std::optional(outcome->failure->message) : std::nullopt;
}

void build(Core& core, const CollectiveCall& call, Operands operands, Request& request) {
  add_declared(request, core, operands, 0, call.reads);
  request.operation = Replay{request.keep(call)->graph.get()};
  request.leads = true;
  request.witnesses.push_back(call.witness.get());
  request.why_not_capturable = "Other ranks wait for it, and a replay would not be checked against theirs.";
}

std::shared_ptr<CollectiveRun> tell_witnesses(Core& core, Request& request) {
  if (request.witnesses.empty()) return nullptr;
  this_thread_scope().put_off_signals();
  auto run = std::make_shared<CollectiveRun>(core);
  request.outcome = run->outcome;
  for (const Witness* witness : request.witnesses) (*witness)(run);
  return run;
}

}  // namespace abreast::detail
