#include "explain/launch_order.hpp"

#include <algorithm>
#include <numeric>

namespace abreast::detail::explain {

LaunchOrder::LaunchOrder(const Model& model) : model_(model), by_call_(model.ops.size()) {
  std::iota(by_call_.begin(), by_call_.end(), 0);
  by_end_ = by_call_;
  std::ranges::sort(by_call_, {}, [&](Index op) { return std::pair(model.ops[op].call, op); });
  std::ranges::sort(by_end_, {}, [&](Index op) { return std::pair(model.ops[op].recorded->end, op); });
  for (const Index op : by_call_) on_stream_[model.ops[op].stream()].push_back(op);
}

std::span<const Index> LaunchOrder::launched_by(Index call) const {
  if (model_.calls[call].first_op == none) return {};
  return std::ranges::equal_range(by_call_, call, {}, [&](Index op) { return model_.ops[op].call; });
}

Index LaunchOrder::last_on(Index stream, Index before_call) const {
  const auto found = on_stream_.find(stream);
  if (found == on_stream_.end()) return none;
  const auto later =
      std::ranges::lower_bound(found->second, before_call, {}, [&](Index op) { return model_.ops[op].call; });
  return later == found->second.begin() ? none : *(later - 1);
}

std::span<const Index> LaunchOrder::ended_in(Us from, Us to) const {
  constexpr std::ptrdiff_t few = 16;
  const auto end_of = [&](Index op) { return model_.ops[op].end(); };
  const auto last = std::ranges::upper_bound(by_end_, to, {}, end_of);
  return {std::ranges::upper_bound(last - std::min(few, last - by_end_.begin()), last, from, {}, end_of),
          last};
}

}  // namespace abreast::detail::explain
