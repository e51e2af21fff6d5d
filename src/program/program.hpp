#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "program/access.hpp"
#include "program/step.hpp"

namespace abreast::detail {

/// A part of a list.
struct Slice {
  std::uint32_t first = 0;
  std::uint32_t size = 0;

  template <class List>
  auto of(const List& list) const {
    return std::span(list).subspan(first, size);
  }
  friend bool operator==(Slice, Slice) = default;
};

/// To an earlier node.
struct Edge {
  std::uint32_t node = 0;
  Via via{};
  friend bool operator==(Edge, Edge) = default;
};

/// Where a task runs when the SMs are split in two.
enum class Side : std::uint8_t { both, first, second };

struct Node {
  static constexpr std::uint32_t added_by_a_pass = std::numeric_limits<std::uint32_t>::max();

  Operation operation{};
  Priority priority = Priority::ordinary;
  bool barrier = false;  // it may reach any memory
  bool leads = false;    // it is urgent, but stays in one graph with ordinary nodes
  Side side = Side::both;
  float duration_us = 0;
  float delay_us = 0;                      // the longest of the unfinished tasks outside that it follows
  std::uint32_t origin = added_by_a_pass;  // its builder's number for it
  std::uint32_t part = 0;
  std::uint32_t step = 0;
  Share share = 0;
  Slice name{};
  Slice accesses{};
  Slice follows{};

  /// Whether a split of the SMs may put it on either side.
  bool may_move() const {
    return is<Launch>(operation) && priority == Priority::ordinary && !leads && !needs_whole_gpu(operation);
  }
  friend bool operator==(const Node&, const Node&) = default;
};

/// Why a step has the members that it has. From `forced` on, it is a batch.
enum class Verdict : std::uint8_t {
  alone,
  switched_off,
  runs_long,
  wide_and_unmeasured,
  forced,
  launch_bound,
  lane_bound,
  narrow_and_unmeasured,
  fused,
};

/// The nodes of one step.
struct Group {
  Slice members{};  // of `order`
  std::uint32_t level = 0;
  Verdict verdict = Verdict::alone;
  Mark at{};       // on a graph's own lanes
  Slice waits{};   // of `waits` and `reasons`
  Slice chains{};  // of `chain_sizes`

  friend bool operator==(const Group&, const Group&) = default;
};

/// A node's place in a chain that is to be fused.
struct Chained {
  static constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t head = none;
  std::uint32_t next = none;
  std::uint32_t fusion = none;

  friend bool operator==(Chained, Chained) = default;
};

/// What passes have decided about a program's steps. Each step comes after all that it follows.
struct Steps {
  std::vector<Group> groups;
  std::vector<std::uint32_t> order;
  std::vector<Mark> waits;
  std::vector<Via> reasons;
  std::vector<Fusion> fusions;
  std::vector<Chained> chained;  // by node, or else empty
  std::vector<std::uint32_t> chain_sizes;

  void clear() {
    fusions.clear();
    chained.clear();
    chain_sizes.clear();
    groups.clear();
    order.clear();
    waits.clear();
    reasons.clear();
  }
  friend bool operator==(const Steps&, const Steps&) = default;
};

/// Operations in an order that they may run in, with what they touch and what they follow. It is a value,
/// which needs no device and owns its launches' arguments.
class Program {
 public:
  Program() = default;
  Program(const Program& other);
  Program(Program&&) = default;
  Program& operator=(Program&&) = default;

  /// It keeps its memory.
  void clear();

  /// Adds a node that follows nothing yet.
  Node& add(const Node& node, std::string_view name = {}, std::span<const Access> accesses = {});
  Node& add(const Node& node, const Program& from) { return add(node, from.text(node), from.accesses(node)); }

  /// For the node that was added last.
  void follow(Edge edge) {
    edges_.push_back(edge);
    ++nodes_.back().follows.size;
  }

  /// Gives a node another operation of its kind, and of its kernel. Returns whether they differ.
  bool replace(std::uint32_t node, const Operation& operation);

  std::uint32_t size() const { return static_cast<std::uint32_t>(nodes_.size()); }
  std::span<Node> nodes() { return nodes_; }
  std::span<const Node> nodes() const { return nodes_; }
  const Node& operator[](std::uint32_t node) const { return nodes_[node]; }
  std::span<const Edge> follows(const Node& node) const { return node.follows.of(edges_); }
  std::span<const Access> accesses(const Node& node) const { return node.accesses.of(accesses_); }
  std::string_view name(const Node& node) const {
    return node.name.size != 0 ? text(node) : name_of(node.operation);
  }

  /// For a program that has been placed. `room` holds a batch's members.
  Step step(std::size_t number, std::vector<const Launch*>& room) const;

  /// A program for each `part`, without the edges between them.
  std::vector<Program> parts() const;

  bool operator==(const Program& other) const;

  Steps steps;

 private:
  std::string_view text(const Node& node) const { return {names_.data() + node.name.first, node.name.size}; }
  std::span<const std::byte> keep(std::span<const std::byte> arguments);

  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  std::vector<Access> accesses_;
  std::vector<std::byte> arguments_;
  std::size_t arguments_used_ = 0;
  std::string names_;
};

}  // namespace abreast::detail
