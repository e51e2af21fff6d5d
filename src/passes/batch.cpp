// Makes the steps: level by level, since streams share a few hardware queues, and with the launches that are
// worth running as one in batches. A chain that is to be fused counts as its first member.

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <numeric>
#include <tuple>

#include "passes/passes.hpp"

namespace abreast::detail {
namespace {

constexpr std::uint64_t max_batch_blocks = std::numeric_limits<std::int32_t>::max();

float if_long(float microseconds) { return microseconds > costs::short_us ? microseconds : 0; }

// Launches of one kind on one level may share a batch. The last field is the rough time at which they can
// start, so that no member holds up the rest.
using Kind =
    std::tuple<const DeviceKernel*, std::uint32_t, std::uint32_t, std::uint32_t, bool, Priority, int>;

struct Family {
  std::uint32_t members = 0;  // on the level at hand, linked by `next`
  std::uint32_t head = 0;
  std::uint32_t tail = 0;
};

class Batcher {
 public:
  Batcher(Program& program, const CostModel& model) : program_(program), model_(model) {
    entries_.reserve(program.size());
    for (const Node& node : program.nodes()) add(node);
  }

  void group() {
    // A counting sort, which turns each level's size into its start and then into its end.
    std::exclusive_scan(level_ends_.begin(), level_ends_.end(), level_ends_.begin(), 0U);
    std::vector<std::uint32_t> by_level(entries_.size());
    for (std::uint32_t node = 0; node < entries_.size(); ++node) {
      if (!is_inside_a_chain(node)) by_level[level_ends_[entries_[node].level]++] = node;
    }

    program_.steps.groups.clear();
    program_.steps.order.clear();
    std::uint32_t begin = 0;
    for (const std::uint32_t end : level_ends_) {
      group_level(std::span(by_level).subspan(begin, end - begin));
      begin = end;
    }
  }

 private:
  struct Entry {
    Family* family = nullptr;  // null for a node that cannot be batched
    std::uint32_t level = 0;
    std::uint32_t next = 0;
    float end_us = 0;  // counting only the long tasks on the way
  };

  const Launch& launch_at(std::uint32_t node) const { return std::get<Launch>(program_[node].operation); }

  Chained chained(std::size_t node) const {
    return program_.steps.chained.empty() ? Chained() : program_.steps.chained[node];
  }
  bool is_inside_a_chain(std::size_t node) const { return chained(node).head < node; }

  void add(const Node& node) {
    if (is_inside_a_chain(entries_.size()))
      return entries_.push_back(entries_[chained(entries_.size()).head]);
    std::uint32_t level = 0;
    float start_us = if_long(node.delay_us);
    for (const Edge edge : program_.follows(node)) {
      level = std::max(level, entries_[edge.node].level + 1);
      start_us = std::max(start_us, entries_[edge.node].end_us);
    }
    Family* family = chained(entries_.size()).head == Chained::none ? family_of(node, start_us) : nullptr;
    entries_.push_back({family, level, 0, start_us + if_long(node.duration_us)});
    if (level == level_ends_.size()) level_ends_.push_back(0);
    ++level_ends_[level];
  }

  Family* family_of(const Node& node, float start_us) {
    const auto* launch = std::get_if<Launch>(&node.operation);
    if (launch == nullptr || launch->kernel->batch_capacity == 0 || launch->cooperative ||
        launch->block.count() > launch->kernel->batch_max_threads)
      return nullptr;
    const auto [x, y, z] = launch->block;
    const auto start = std::bit_width(static_cast<std::uint64_t>(start_us / costs::start_resolution_us));
    const Kind kind{launch->kernel, x, y, z, launch->is_narrow(model_.sms), node.priority, start};
    if (last_ == families_.end() || last_->first != kind) last_ = families_.try_emplace(kind).first;
    return &last_->second;
  }

  void group_level(std::span<const std::uint32_t> level) {
    for (const std::uint32_t node : level) {
      if (Family* family = entries_[node].family) {
        (family->members++ == 0 ? family->head : entries_[family->tail].next) = node;
        family->tail = node;
      }
    }
    std::map<std::pair<std::uint32_t, Priority>, std::vector<std::uint32_t>> heads;  // by fusion
    for (const std::uint32_t node : level) {
      Family alone{1, node, node};
      Family& family = entries_[node].family != nullptr ? *entries_[node].family : alone;
      if (chained(node).head == node) {
        heads[{chained(node).fusion, program_[node].priority}].push_back(node);
      } else if (family.members != 0) {
        emit(family, judge(family, level.size()));
      }
    }
    for (const auto& [kind, own] : heads) emit_chains(own, program_.steps.fusions[kind.first].layout());
  }

  // Each step takes as much of each chain as its table holds.
  void emit_chains(std::span<const std::uint32_t> heads, const FusedLayout& layout) {
    const std::size_t most = std::max(1U, layout.capacity(1) / costs::least_fused_launches);
    for (std::size_t shares = (heads.size() + most - 1) / most; shares != 0; --shares) {
      const auto share = heads.first(heads.size() / shares);
      heads = heads.subspan(share.size());
      for (std::vector<std::uint32_t> rest(share.begin(), share.end()); !rest.empty();
           std::erase(rest, Chained::none))
        emit_fused(rest, static_cast<std::uint32_t>(layout.capacity(rest.size()) / rest.size()));
    }
  }

  // Moves each of `rest` along its chain.
  void emit_fused(std::span<std::uint32_t> rest, std::uint32_t most_of_each) {
    Steps& steps = program_.steps;
    Group group{
        {static_cast<std::uint32_t>(steps.order.size()), 0}, entries_[rest.front()].level, Verdict::fused};
    group.chains = {static_cast<std::uint32_t>(steps.chain_sizes.size()),
                    static_cast<std::uint32_t>(rest.size())};
    for (std::uint32_t& node : rest) {
      std::uint32_t& taken = steps.chain_sizes.emplace_back();
      for (; node != Chained::none && taken < most_of_each; node = chained(node).next, ++taken) {
        steps.order.push_back(node);
        program_.nodes()[node].step = static_cast<std::uint32_t>(steps.groups.size());
      }
      group.members.size += taken;
    }
    steps.groups.push_back(group);
  }

  // A batch ends with its slowest member, so it pays only where launches or lanes are the limit.
  Verdict judge(const Family& family, std::size_t level_width) const {
    if (family.members == 1) return Verdict::alone;
    if (model_.batching == Batching::never) return Verdict::switched_off;
    if (model_.batching == Batching::always) return Verdict::forced;

    const float duration_us = program_[family.head].duration_us;
    if (!launch_at(family.head).is_narrow(model_.sms)) {
      if (duration_us == unmeasured) return Verdict::wide_and_unmeasured;
      return duration_us <= costs::short_us ? Verdict::launch_bound : Verdict::runs_long;
    }
    if (level_width > model_.lanes) return Verdict::lane_bound;
    if (duration_us == unmeasured) return Verdict::narrow_and_unmeasured;
    const float launching_us = static_cast<float>(family.members) * model_.launch_us;
    return duration_us <= costs::short_us + launching_us ? Verdict::launch_bound : Verdict::runs_long;
  }

  void emit(Family& family, Verdict verdict) {
    Steps& steps = program_.steps;
    const std::uint32_t capacity =
        verdict >= Verdict::forced ? launch_at(family.head).kernel->batch_capacity : 1;
    const std::uint32_t count = (family.members + capacity - 1) / capacity;
    const std::uint32_t even_share = (family.members + count - 1) / count;
    for (std::uint32_t node = family.head; family.members != 0;) {
      Group group{{static_cast<std::uint32_t>(steps.order.size()), 0}, entries_[node].level, verdict};
      std::uint64_t blocks = even_share > 1 ? launch_at(node).grid.count() : 0;
      do {
        steps.order.push_back(node);
        program_.nodes()[node].step = static_cast<std::uint32_t>(steps.groups.size());
        node = entries_[node].next;
        ++group.members.size;
      } while (--family.members != 0 && group.members.size < even_share &&
               (blocks += launch_at(node).grid.count()) <= max_batch_blocks);
      steps.groups.push_back(group);
    }
  }

  Program& program_;
  const CostModel& model_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> level_ends_;
  std::map<Kind, Family> families_;
  std::map<Kind, Family>::iterator last_ = families_.end();
};

}  // namespace

Program batch(Program program, const CostModel& model) {
  Batcher(program, model).group();
  return program;
}

}  // namespace abreast::detail
