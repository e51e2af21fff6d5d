#pragma once

#include <set>
#include <vector>

#include "explain/launch_order.hpp"

namespace abreast::detail::explain {

/// What the order of the calls says about waits between streams, before any timing is looked at.
class StreamLinks {
 public:
  struct Link {
    Index op = none;
    Index source = none;
    Tie tie = Tie::event;

    friend auto operator<=>(const Link&, const Link&) = default;
  };

  StreamLinks(const Model& model, const LaunchOrder& launches);

  /// Each source ended before the operation started. Where the trace names no event, it is the likeliest.
  std::span<const Link> into(Index op) const;

  /// Whether a call between the two launches may have made `op` wait for an event after `source`.
  bool may_wait_for(Index op, Index source) const;

  /// Whether the legacy default stream could order the two.
  bool may_fence(const Op& op, const Op& source) const;
  bool is_stated_fence(const Op& op, const Op& source) const;

 private:
  void find_default_streams();
  void add_event_links();
  void add(Index op, Index source, Tie tie);
  Index likeliest_source(Index op, Index before_call, std::span<const Index> recent_streams) const;

  const Model& model_;
  const LaunchOrder& launches_;
  std::vector<Link> links_;
  std::vector<Index> last_wait_;  // for each operation: the last call that may have made it wait
  std::set<Index> default_streams_;
  std::set<Index> unfenced_streams_;
};

}  // namespace abreast::detail::explain
