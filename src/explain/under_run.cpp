#include "explain/under_run.hpp"

#include <algorithm>
#include <map>

#include "explain/figures.hpp"
#include "explain/library.hpp"

namespace abreast::detail::explain {
namespace {

// From the benchmark of unchanged programs: what a held launch costs the program's thread, and each of
// several threads that contend for the gate.
constexpr Us held_launch = 0.2;
constexpr Us contended_launch = 0.55;
// Launches that come more slowly are not gathered into graphs.
constexpr Us drivers_pace = 3;

// The shortcuts take the library's own Python out of the time before a launch, and leave the program's. Hosts
// differ in speed, so it is counted in the lengths of launch calls.
Us gap_before_a_launch(const Library& library, Us gap, Us launch_call) {
  if (&library == &numba) return std::max(0.045 * gap, gap - 8 * launch_call);
  return std::max(0.2 * gap, gap - 1.5 * launch_call);
}

class UnderRun {
 public:
  explicit UnderRun(const Model& model) : model_(model) {}

  void change(Scenario& scenario) const {
    if (has_shortcuts()) shorten_gaps(scenario);
    std::vector<bool> is_gathered(model_.calls.size());
    std::map<Index, std::size_t> held_by_thread;
    std::size_t held = 0;
    scenario.change_gaps([&](Index number, Us gap) {
      const HostCall& call = model_.calls[number];
      if (is_held(call)) ++held_by_thread[model_.thread_of(call)], ++held;
      is_gathered[number] = gap < drivers_pace && is_held(call);
      return gap;
    });
    const auto threads =
        std::ranges::count_if(held_by_thread, [&](const auto& each) { return 10 * each.second > held; });
    const Us cost = threads > 1 ? contended_launch * static_cast<double>(threads) : held_launch;
    scenario.limit_calls(Tie::cost,
                         [&](const HostCall& call) { return is_held(call) ? cost : Scenario::as_it_was; });
    scenario.put_in_our_graph([&](const Op& op) { return op.call != none && is_gathered[op.call]; });
    scenario.take_off_their_streams([&](const Op& op) {
      // Launches also gather behind a long kernel.
      return op.call != none && (is_gathered[op.call] || op.why != Tie::launch) && op.previous != none &&
             is_proved(op) && is_proved(model_.ops[op.previous]);
    });
  }

 private:
  bool has_shortcuts() const { return model_.library == &numba || model_.library == &pycuda; }

  // The gaps at one line shrink in proportion, or their jitter would be left as the program's own work.
  void shorten_gaps(Scenario& scenario) const {
    const auto launches = [&](const HostCall& call) {
      return call.is_plain_launch() && model_.ops[call.first_op].is_kernel();
    };
    const auto site_of = [&](const HostCall& call) { return model_.trace->calls[call.recorded].site; };
    std::map<trace::Name, std::vector<Us>> gaps;
    std::vector<Us> lengths;
    scenario.change_gaps([&](Index number, Us gap) {
      const HostCall& call = model_.calls[number];
      if (launches(call)) gaps[site_of(call)].push_back(gap), lengths.push_back(call.end - call.start);
      return gap;
    });
    if (lengths.empty()) return;
    const Us launch_call = decile(std::move(lengths), 5);
    std::map<trace::Name, Us> usual;
    for (auto& [site, each] : gaps) usual[site] = decile(std::move(each), 5);
    scenario.change_gaps([&](Index number, Us gap) {
      if (!launches(model_.calls[number])) return gap;
      const Us typical = usual[site_of(model_.calls[number])];
      const Us saved = typical - gap_before_a_launch(*model_.library, typical, launch_call);
      return saved > 0 ? gap - saved * std::min(gap / typical, 4.0) : gap;
    });
  }

  // The program would only wait for a launch that comes alone, and the first of several pays for the rest.
  bool is_held(const HostCall& call) const {
    return call.is_plain_launch() && !model_.ops[call.first_op].is_transfer() &&
           !model_.ops[call.first_op].is_communication && call.previous != none &&
           model_.calls[call.previous].activity == Activity::launching;
  }

  // Under `run`, Numba and PyCUDA give it the PTX that the recording lacks.
  bool is_proved(const Op& op) const {
    return op.is_kernel() && model_.is_narrow(op) &&
           op.recorded->knowledge >=
               (has_shortcuts() ? Operation::Knowledge::arguments : Operation::Knowledge::effects);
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
