#pragma once

#include <vector>

#include "passes/hazards.hpp"

namespace abreast::detail {

/// Tasks in an order that their dependencies allow, with the joins that Hazards asked for.
class Tasks final : Hazards::Book {
 public:
  struct Node {
    TaskId id = 0;
    std::vector<TaskId> follows;
    std::vector<Access> accesses{};
    bool barrier = false;
  };

  const Node& add(std::vector<Access> accesses, bool barrier = false) {
    Node node{++last_id_, {}, std::move(accesses), barrier};
    std::vector<Dependency> found;
    barrier ? hazards.add_barrier(node.id, found) : hazards.add(node.id, node.accesses, found);
    for (const Dependency& dependency : found) node.follows.push_back(dependency.task);
    return nodes.emplace_back(std::move(node));
  }

  std::vector<Node> nodes;
  TaskId finished_up_to = 0;
  Hazards hazards{*this};

 private:
  bool forgotten(TaskId task) const override { return task <= finished_up_to; }
  TaskId join(std::span<const TaskId> tasks) override {
    return nodes.emplace_back(Node{++last_id_, {tasks.begin(), tasks.end()}}).id;
  }

  TaskId last_id_ = 0;
};

inline Access reading(std::uintptr_t begin, std::uintptr_t end) { return {.range = {begin, end}}; }
inline Access writing(std::uintptr_t begin, std::uintptr_t end) {
  return {.range = {begin, end}, .writes = true};
}

}  // namespace abreast::detail
