#include "front/foreign_graphs.hpp"

#include <algorithm>

#include "engine/request.hpp"

namespace abreast::detail {

bool ForeignGraphs::Entry::uses(Range range) const {
  const auto next = begins_by_end.upper_bound(range.begin);
  return next != begins_by_end.end() && next->second < range.end;
}

void ForeignGraphs::note(const std::shared_ptr<ForeignGraph>& graph, const Request& request) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[graph];
  any_ = true;
  entry.may_reach_anything = entry.may_reach_anything || request.barrier;
  for (const Access& access : request.accesses) {
    Range range = access.range;
    const auto holds_it = [&](const Owned& owned) { return owned.memory.contains(range); };
    if (range.empty() || std::ranges::any_of(request.owned, holds_it)) continue;
    auto& ranges = entry.begins_by_end;
    for (auto next = ranges.upper_bound(range.begin); next != ranges.end() && next->second < range.end;) {
      range = {std::min(range.begin, next->second), std::max(range.end, next->first)};
      next = ranges.erase(next);
    }
    ranges[range.end] = range.begin;
  }
}

void ForeignGraphs::keep(const std::shared_ptr<ForeignGraph>& graph, std::shared_ptr<const void> owner) {
  const std::lock_guard lock(mutex_);
  entries_[graph].kept.push_back(std::move(owner));
  any_ = true;
}

bool ForeignGraphs::overlaps(const Request& request) {
  forget_gone();
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_, [&](const auto& each) {
    const Entry& entry = each.second;
    return request.barrier || entry.may_reach_anything ||
           std::ranges::any_of(request.accesses,
                               [&](const Access& access) { return entry.uses(access.range); });
  });
}

std::shared_ptr<ForeignGraph> ForeignGraphs::using_memory(Range range) {
  if (!any()) return nullptr;
  const std::lock_guard lock(mutex_);
  for (const auto& [graph, entry] : entries_) {
    if (!graph->is_gone() && entry.uses(range)) return graph;
  }
  return nullptr;
}

void ForeignGraphs::forget_gone() {
  if (!any()) return;
  Entries gone;  // outlives the lock: what it keeps calls back in as it goes
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->first->is_gone()) gone.insert(entries_.extract(entry));
  }
  any_ = !entries_.empty();
}

void ForeignGraphs::forget_all() {
  Entries all;
  const std::lock_guard lock(mutex_);
  all.swap(entries_);
  any_ = false;
}

}  // namespace abreast::detail
