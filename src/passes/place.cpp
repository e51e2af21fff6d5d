// Puts the steps on a graph's own lanes, whose order and waits become its edges.

#include "passes/lanes.hpp"
#include "passes/passes.hpp"

namespace abreast::detail {

Program place(Program program, const CostModel& model) {
  Steps& steps = program.steps;
  Lanes lanes;
  Needs needs;
  std::vector<Mark> after;
  for (Group& group : steps.groups) {
    needs.clear();
    for (const std::uint32_t member : group.members.of(steps.order)) {
      for (const Edge edge : program.follows(program[member])) {
        const Group& earlier = steps.groups[program[edge.node].step];
        if (&earlier != &group) needs.add(earlier.at, edge.via);
      }
    }
    const float duration_us = program[steps.order[group.members.first]].duration_us;
    group.at =
        lanes.place(lanes.choose(needs, duration_us, {{}, model.lanes}).lane, needs, duration_us, after);
    group.waits = {static_cast<std::uint32_t>(steps.waits.size()), static_cast<std::uint32_t>(after.size())};
    steps.waits.insert(steps.waits.end(), after.begin(), after.end());
    needs.explain(after, steps.reasons);
  }
  return program;
}

}  // namespace abreast::detail
