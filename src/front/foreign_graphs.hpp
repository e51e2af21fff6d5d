#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "device/foreign_graph.hpp"
#include "program/access.hpp"

namespace abreast::detail {

struct Request;

/// The other libraries' graphs that tasks have joined. Such a graph is replayed unseen, so for as long as it
/// exists our memory in it is kept, and is ordered as an exported array is. Thread-safe, but not to be called
/// under the runtime's lock.
class ForeignGraphs {
 public:
  bool any() const { return any_.load(std::memory_order_relaxed); }

  /// Leaves out the library's own arrays, which it orders and keeps itself.
  void note(const std::shared_ptr<ForeignGraph>& graph, const Request& request);

  /// Drops `owner` once the graph is gone.
  void keep(const std::shared_ptr<ForeignGraph>& graph, std::shared_ptr<const void> owner);

  bool may_touch(const Request& request) { return any() && overlaps(request); }

  /// A graph that is known to use some of these bytes, or null.
  std::shared_ptr<ForeignGraph> using_memory(Range range);

  void forget_gone();

  /// For a runtime that ends.
  void forget_all();

 private:
  struct Entry {
    bool uses(Range range) const;

    std::map<std::uintptr_t, std::uintptr_t> begins_by_end;  // disjoint ranges
    bool may_reach_anything = false;
    std::vector<std::shared_ptr<const void>> kept;
  };
  using Entries = std::map<std::shared_ptr<ForeignGraph>, Entry>;

  bool overlaps(const Request& request);

  std::mutex mutex_;
  Entries entries_;
  std::atomic<bool> any_ = false;
};

}  // namespace abreast::detail
