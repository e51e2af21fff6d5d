#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "program/cost_model.hpp"

namespace abreast::detail {

/// All that a graph cannot change, as words.
using GraphKey = std::vector<std::uint64_t>;

/// The graphs that were used last, each in its owner's Entry. One that is pushed out lives on in its runs.
template <class Entry>
class GraphCache {
 public:
  explicit GraphCache(std::size_t capacity = costs::cached_graphs) : capacity_(capacity) {}

  std::shared_ptr<Entry> find(const GraphKey& key) {
    const auto found = std::ranges::find(entries_, key, &Keyed::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  std::shared_ptr<Entry> add(const GraphKey& key, std::shared_ptr<Entry> entry) {
    if (next_to_go() != nullptr) entries_.pop_back();
    return entries_.emplace_front(key, std::move(entry)).second;
  }

  /// What `add` would push out, or null.
  const Entry* next_to_go() const {
    return entries_.size() == capacity_ ? entries_.back().second.get() : nullptr;
  }

  template <class Test>
  void drop_if(const Test& test) {
    entries_.remove_if([&](const Keyed& each) { return test(*each.second); });
  }
  void clear() { entries_.clear(); }

 private:
  using Keyed = std::pair<GraphKey, std::shared_ptr<Entry>>;

  std::size_t capacity_;
  std::list<Keyed> entries_;  // the latest first
};

}  // namespace abreast::detail
