// Gives each node the edges that its accesses call for, through joins where there would be very many.

#include "passes/hazards.hpp"
#include "passes/passes.hpp"

namespace abreast::detail {
namespace {

// Hazards names a task before the joins that it needs, which must come before it in the program.
class Ordered final : Hazards::Book {
 public:
  void add(const Node& node, const Program& from) {
    const TaskId id = node_of_.size();
    node_of_.emplace_back();
    found_.clear();
    node.barrier ? hazards_.add_barrier(id, found_) : hazards_.add(id, from.accesses(node), found_);
    node_of_[id] = program.size();
    program.add(node, from);
    TaskId last = 0;
    for (const Dependency& each : found_) {
      if (std::exchange(last, each.task) != each.task) program.follow({node_of_[each.task], each.via});
    }
  }

  Program program;

 private:
  bool forgotten(TaskId /*task*/) const override { return false; }

  TaskId join(std::span<const TaskId> tasks) override {
    node_of_.push_back(program.size());
    Node& added = program.add({.priority = Priority::urgent});
    for (const TaskId task : tasks) {
      program.follow({node_of_[task]});
      added.priority = std::min(added.priority, program[node_of_[task]].priority);
    }
    return node_of_.size() - 1;
  }

  Hazards hazards_{*this};
  std::vector<std::uint32_t> node_of_{0};
  std::vector<Dependency> found_;
};

}  // namespace

Program order(Program program, const CostModel& /*model*/) {  // NOLINT(performance-unnecessary-value-param)
  Ordered ordered;
  for (const Node& node : program.nodes()) ordered.add(node, program);
  return std::move(ordered.program);
}

}  // namespace abreast::detail
