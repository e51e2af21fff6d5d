#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// Finds a model's operations by when they were launched, and by when they ended.
class LaunchOrder {
 public:
  explicit LaunchOrder(const Model& model);

  std::span<const Index> launched_by(Index call) const;

  /// `none` where nothing was launched on the stream before the call.
  Index last_on(Index stream, Index before_call) const;

  /// The last few operations that ended after `from` and by `to`, in that order.
  std::span<const Index> ended_in(Us from, Us to) const;

  std::size_t streams() const { return on_stream_.size(); }

 private:
  const Model& model_;
  std::vector<Index> by_call_;
  std::vector<Index> first_of_call_;  // in `by_call_`
  std::vector<Index> by_end_;
  std::unordered_map<Index, std::vector<std::pair<Index, Index>>> on_stream_;  // calls and their operations
};

}  // namespace abreast::detail::explain
