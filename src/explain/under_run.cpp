#include "explain/under_run.hpp"

#include <algorithm>

#include "explain/library.hpp"

namespace abreast::detail::explain {
namespace {

// From the benchmark of unchanged programs: what a held launch costs the program's thread.
constexpr Us held_launch = 0.25;
// Launches that come more slowly are not gathered into graphs.
constexpr Us drivers_pace = 3;

// The shortcuts take the library's own Python out of the time before a launch, and leave the program's.
Us gap_before_a_launch(const Library& library, Us gap) {
  constexpr Us numbas_own = 35;
  constexpr Us pycudas_own = 4.5;
  if (&library == &numba) return std::max(1.0, gap - numbas_own);
  return &library == &pycuda ? std::max(0.3 * gap, gap - pycudas_own) : gap;
}

class UnderRun {
 public:
  explicit UnderRun(const Model& model) : model_(model) {}

  void change(Scenario& scenario) const {
    scenario.limit_calls(
        Tie::cost, [&](const HostCall& call) { return is_held(call) ? held_launch : Scenario::as_it_was; });
    std::vector<bool> is_gathered(model_.calls.size());
    scenario.change_gaps([&](Index number, Us gap) {
      const HostCall& call = model_.calls[number];
      if (call.is_plain_launch() && model_.ops[call.first_op].is_kernel())
        gap = gap_before_a_launch(*model_.library, gap);
      is_gathered[number] = gap < drivers_pace && is_held(call);
      return gap;
    });
    scenario.put_in_a_graph([&](const Op& op) { return op.call != none && is_gathered[op.call]; });
    scenario.take_off_their_streams([&](const Op& op) {
      // Launches also gather behind a long kernel.
      return op.call != none && (is_gathered[op.call] || op.why != Tie::launch) && op.previous != none &&
             is_proved(op) && is_proved(model_.ops[op.previous]);
    });
  }

 private:
  // The program would only wait for a launch that comes alone, and the first of several pays for the rest.
  bool is_held(const HostCall& call) const {
    return call.is_plain_launch() && !model_.ops[call.first_op].is_transfer() &&
           !model_.ops[call.first_op].is_communication && call.previous != none &&
           model_.calls[call.previous].activity == Activity::launching;
  }

  // Under `run`, Numba and PyCUDA give it the PTX that the recording lacks.
  bool is_proved(const Op& op) const {
    const bool gets_ptx = model_.library == &numba || model_.library == &pycuda;
    return op.is_kernel() && model_.is_narrow(op) &&
           op.recorded->knowledge >=
               (gets_ptx ? Operation::Knowledge::arguments : Operation::Knowledge::effects);
  }

  const Model& model_;
};

}  // namespace

std::optional<double> gain_under_run(const Model& model, const Gains& gains) {
  const std::span<const Op> ops = model.focus_ops();
  const auto kernel = std::ranges::find_if(ops, &Op::is_kernel);
  const auto stops_it = [&](const Op& op) {
    return op.recorded->is_task || (op.is_kernel() && !model.share_a_context(op, *kernel));
  };
  if (!model.is_cuda() || model.launches_block || std::ranges::any_of(ops, stops_it)) return std::nullopt;
  return gains.of([&](Scenario& scenario) { UnderRun(model).change(scenario); });
}

}  // namespace abreast::detail::explain
