#include "program/program.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace abreast::detail {
namespace {

template <class List, class Items>
Slice append(List& list, const Items& items) {
  const Slice added{static_cast<std::uint32_t>(list.size()), static_cast<std::uint32_t>(items.size())};
  if (!items.empty()) list.insert(list.end(), items.begin(), items.end());
  return added;
}

}  // namespace

Program::Program(const Program& other) : steps(other.steps) {
  nodes_.reserve(other.size());
  for (const Node& node : other.nodes_) {
    add(node, other);
    for (const Edge edge : other.follows(node)) follow(edge);
  }
}

void Program::clear() {
  nodes_.clear();
  edges_.clear();
  accesses_.clear();
  names_.clear();
  arguments_used_ = 0;
  steps.clear();
}

Node& Program::add(const Node& node, std::string_view name, std::span<const Access> accesses) {
  const auto* launch = std::get_if<Launch>(&node.operation);
  const auto arguments = launch != nullptr ? keep(launch->arguments) : std::span<const std::byte>();
  Node& added = nodes_.emplace_back(node);
  if (launch != nullptr) std::get<Launch>(added.operation).arguments = arguments;
  added.name = append(names_, name);
  added.accesses = append(accesses_, accesses);
  added.follows = {static_cast<std::uint32_t>(edges_.size()), 0};
  // A hint belongs to the runtime's own Hazards, and may be touched only under its lock.
  for (Access& access : std::span(accesses_).subspan(added.accesses.first)) access.hint = nullptr;
  return added;
}

std::span<const std::byte> Program::keep(std::span<const std::byte> arguments) {
  if (arguments_used_ + arguments.size() > arguments_.size()) {
    arguments_.resize(2 * (arguments_used_ + arguments.size()));
    const std::byte* next = arguments_.data();
    for (Node& node : nodes_) {
      if (auto* launch = std::get_if<Launch>(&node.operation)) {
        launch->arguments = {next, launch->arguments.size()};
        next += launch->arguments.size();
      }
    }
  }
  std::byte* const kept =
      arguments_.data() + std::exchange(arguments_used_, arguments_used_ + arguments.size());
  std::ranges::copy(arguments, kept);
  return {kept, arguments.size()};
}

bool Program::replace(std::uint32_t node, const Operation& operation) {
  if (!is<Launch>(operation)) return std::exchange(nodes_[node].operation, operation) != operation;
  const auto& launch = std::get<Launch>(operation);
  auto& stored = std::get<Launch>(nodes_[node].operation);
  if (stored == launch) return false;
  const auto own = stored.arguments;
  std::ranges::copy(launch.arguments, const_cast<std::byte*>(own.data()));
  // Only arguments change in a plan, whose shapes another thread may be printing.
  if (stored == launch) return true;
  stored = launch;
  stored.arguments = own;
  return true;
}

Step Program::step(std::size_t number, std::vector<const Launch*>& room) const {
  const Group& group = steps.groups[number];
  const Node& first = nodes_[steps.order[group.members.first]];
  room.clear();
  for (const std::uint32_t member : group.members.of(steps.order))
    room.push_back(std::get_if<Launch>(&nodes_[member].operation));
  Batch batch{room};
  if (group.verdict == Verdict::fused) {
    batch.fusion = &steps.fusions[steps.chained[steps.order[group.members.first]].fusion];
    batch.chain_sizes = group.chains.of(steps.chain_sizes);
  }
  return {.work = room.size() > 1 ? batch : work_of(first.operation),
          .at = group.at,
          .after = group.waits.of(steps.waits),
          .share = first.share,
          .leads = first.leads && first.priority == Priority::ordinary};
}

std::vector<Program> Program::parts() const {
  std::vector<Program> all;
  std::vector<std::uint32_t> number_in_part;
  for (const Node& node : nodes_) {
    if (node.part >= all.size()) all.resize(node.part + 1);
    Program& part = all[node.part];
    number_in_part.push_back(part.size());
    part.add(node, *this).part = 0;
    for (const Edge edge : follows(node)) {
      if (nodes_[edge.node].part == node.part) part.follow({number_in_part[edge.node], edge.via});
    }
  }
  return all;
}

bool Program::operator==(const Program& other) const {
  const auto same = [](const Access& a, const Access& b) {
    return a.range == b.range && a.writes == b.writes && a.combs == b.combs;
  };
  return nodes_ == other.nodes_ && edges_ == other.edges_ && names_ == other.names_ && steps == other.steps &&
         std::ranges::equal(accesses_, other.accesses_, same);
}

}  // namespace abreast::detail
