#include "schedule/batcher.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>

namespace abreast::detail {
namespace {

constexpr std::uint32_t no_family = std::numeric_limits<std::uint32_t>::max();
constexpr std::uint64_t max_batch_blocks = std::numeric_limits<std::int32_t>::max();

// Starts within a factor of two of each other, or all under this, count as the same.
constexpr float start_resolution_us = 100;

float if_long(float microseconds) { return microseconds > Batcher::short_us ? microseconds : 0; }

bool batches(Verdict verdict) { return verdict >= Verdict::forced; }

}  // namespace

std::size_t Batcher::HashKind::operator()(const Kind& kind) const noexcept {
  const std::size_t shape = kind.block.x + 1031 * (kind.block.y + std::size_t{1031} * kind.block.z);
  return std::hash<const void*>{}(kind.kernel) + 131 * (64 * shape + kind.start);
}

void Batcher::clear() {
  if (!families_.empty()) kinds_.clear();
  families_.clear();
  nodes_.clear();
  level_ends_.clear();
  last_kind_ = {};
}

void Batcher::add(const Candidate& candidate, std::span<const std::uint32_t> follows) {
  std::uint32_t level = 0;
  float start_us = if_long(candidate.delay_us);
  for (const std::uint32_t earlier : follows) {
    level = std::max(level, nodes_[earlier].level + 1);
    start_us = std::max(start_us, nodes_[earlier].end_us);
  }
  nodes_.push_back({.level = level,
                    .family = family_of(candidate, start_us),
                    .end_us = start_us + if_long(candidate.duration_us),
                    .blocks = candidate.blocks});
  if (level == level_ends_.size()) level_ends_.push_back(0);
  ++level_ends_[level];
}

std::uint32_t Batcher::family_of(const Candidate& candidate, float start_us) {
  if (candidate.kernel == nullptr) return no_family;
  const auto start = std::bit_width(static_cast<std::uint64_t>(start_us / start_resolution_us));
  const Kind kind{candidate.kernel, candidate.block, candidate.narrow, candidate.priority,
                  static_cast<std::uint8_t>(start)};
  if (kind == last_kind_) return last_family_;

  const auto [position, added] = kinds_.try_emplace(kind, static_cast<std::uint32_t>(families_.size()));
  if (added) {
    families_.push_back(
        {.capacity = candidate.capacity, .narrow = candidate.narrow, .duration_us = candidate.duration_us});
  }
  last_kind_ = kind;
  return last_family_ = position->second;
}

std::span<const Group> Batcher::group(const BatchPolicy& policy) {
  // A counting sort, which turns each level's size into its start and then into its end.
  std::exclusive_scan(level_ends_.begin(), level_ends_.end(), level_ends_.begin(), 0U);
  by_level_.resize(nodes_.size());
  for (std::uint32_t task = 0; task < nodes_.size(); ++task)
    by_level_[level_ends_[nodes_[task].level]++] = task;

  order_.clear();
  groups_.clear();
  std::uint32_t begin = 0;
  for (const std::uint32_t end : level_ends_) {
    group_level(std::span(by_level_).subspan(begin, end - begin), policy);
    begin = end;
  }
  return groups_;
}

void Batcher::group_level(std::span<const std::uint32_t> tasks, const BatchPolicy& policy) {
  for (const std::uint32_t task : tasks) {
    if (nodes_[task].family == no_family) continue;
    Family& family = families_[nodes_[task].family];
    (family.members++ == 0 ? family.head : nodes_[family.tail].next) = task;
    family.tail = task;
  }
  for (const std::uint32_t task : tasks) {
    const Node& node = nodes_[task];
    if (node.family == no_family) {
      groups_.push_back({static_cast<std::uint32_t>(order_.size()), 1, node.level, Verdict::alone});
      order_.push_back(task);
    } else if (Family& family = families_[node.family]; family.members != 0) {
      emit(family, judge(family, tasks.size(), policy));
    }
  }
}

void Batcher::emit(Family& family, Verdict verdict) {
  const std::uint32_t count =
      batches(verdict) ? (family.members + family.capacity - 1) / family.capacity : family.members;
  const std::uint32_t even_share = (family.members + count - 1) / count;
  std::uint32_t task = family.head;
  while (family.members != 0) {
    Group group{static_cast<std::uint32_t>(order_.size()), 0, nodes_[task].level, verdict};
    std::uint64_t blocks = 0;
    do {
      order_.push_back(task);
      blocks += nodes_[task].blocks;
      task = nodes_[task].next;
      ++group.size;
    } while (--family.members != 0 && group.size < even_share &&
             blocks + nodes_[task].blocks <= max_batch_blocks);
    groups_.push_back(group);
  }
}

// A batch ends with its slowest member, so it pays only where launches or lanes are the limit.
Verdict Batcher::judge(const Family& family, std::size_t level_width, const BatchPolicy& policy) {
  if (family.members == 1) return Verdict::alone;
  if (policy.batching == Batching::never) return Verdict::switched_off;
  if (policy.batching == Batching::always) return Verdict::forced;

  if (!family.narrow) {
    if (family.duration_us == unmeasured) return Verdict::wide_and_unmeasured;
    return family.duration_us <= short_us ? Verdict::launch_bound : Verdict::runs_long;
  }
  if (level_width > policy.lanes) return Verdict::lane_bound;
  if (family.duration_us == unmeasured) return Verdict::narrow_and_unmeasured;
  const float launching_us = static_cast<float>(family.members) * policy.launch_us;
  return family.duration_us <= short_us + launching_us ? Verdict::launch_bound : Verdict::runs_long;
}

}  // namespace abreast::detail
