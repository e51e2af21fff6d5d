#include "explain/blame.hpp"

#include <algorithm>

namespace abreast::detail::explain {
namespace {

// The longest of some stretches of time, and the call that it was in or led to.
struct Longest {
  Us time = 0;
  Index call = none;

  void offer(Us length, Index number) {
    if (length > time) *this = {length, number};
  }
};

void blame_for(Model& model, Index launch) {
  Op& op = model.ops[model.calls[launch].first_op];
  const auto while_idle = [&](Us from, Us to) {
    return std::max(0.0, std::min(to, op.start()) - std::max(from, op.start() - op.idle));
  };
  Us cpu = 0;
  Us cpu_while_idle = 0;
  Longest gap;
  Longest blocked;
  Longest blocked_while_idle;
  const auto add_call = [&](Index number, Us end) {
    const HostCall& call = model.calls[number];
    if (call.blocks()) {
      blocked.offer(end - call.start, number);
      blocked_while_idle.offer(while_idle(call.start, end), number);
    } else if (call.kind != CallKind::graph_launch) {
      cpu += end - call.start;
      cpu_while_idle += while_idle(call.start, end);
    }
  };

  if (model.calls[launch].blocks()) add_call(launch, std::min(model.calls[launch].end, op.start()));
  Index number = launch;
  while (model.calls[number].previous != none) {
    const Us from = model.calls[model.calls[number].previous].end;
    cpu += model.calls[number].start - from;
    cpu_while_idle += while_idle(from, model.calls[number].start);
    gap.offer(model.calls[number].start - from, number);
    number = model.calls[number].previous;
    add_call(number, model.calls[number].end);
    if (model.calls[number].first_op != none) break;
  }
  const bool is_slow = cpu >= slow_launch_interval;
  for (Index each = launch; each != number; each = model.calls[each].previous)
    model.calls[each].is_slow = is_slow;

  if (op.why != Tie::launch) return;
  // What filled the GPU's idle time comes first, and then a wait that let it run dry.
  const bool cpu_filled_it = cpu_while_idle >= std::max(slow_launch_interval, blocked_while_idle.time);
  if (blocked_while_idle.time >= slow_launch_interval) blocked = blocked_while_idle;
  if (!cpu_filled_it && blocked.time > std::min(cpu, slow_launch_interval)) {
    op.host = model.calls[blocked.call].activity;
    op.blocker = blocked.call;
  } else {
    op.host = is_slow ? Activity::computing : Activity::launching;
    op.blocker = gap.call != none ? gap.call : launch;
  }
}

}  // namespace

void blame_the_host(Model& model) {
  for (Index call = 0; call < model.calls.size(); ++call) {
    if (model.calls[call].first_op != none) blame_for(model, call);
  }
}

}  // namespace abreast::detail::explain
