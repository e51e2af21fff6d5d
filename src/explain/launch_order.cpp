#include "explain/launch_order.hpp"

#include <algorithm>
#include <numeric>

#include "trace/sorting.hpp"

namespace abreast::detail::explain {

LaunchOrder::LaunchOrder(const Model& model)
    : model_(model), by_call_(model.ops.size()), first_of_call_(model.calls.size() + 1) {
  std::iota(by_call_.begin(), by_call_.end(), 0);
  by_end_ = by_call_;
  trace::put_in_order(by_call_, [&](Index op) { return std::pair(model.ops[op].call, op); });
  trace::put_in_order(by_end_, [&](Index op) { return std::pair(model.ops[op].recorded->end, op); });
  for (const Index op : by_call_) {
    const Index call = model.ops[op].call;
    on_stream_[model.ops[op].stream()].emplace_back(call, op);
    if (call != none) ++first_of_call_[call + 1];
  }
  std::partial_sum(first_of_call_.begin(), first_of_call_.end(), first_of_call_.begin());
}

std::span<const Index> LaunchOrder::launched_by(Index call) const {
  return std::span(by_call_).subspan(first_of_call_[call], first_of_call_[call + 1] - first_of_call_[call]);
}

Index LaunchOrder::last_on(Index stream, Index before_call) const {
  const auto found = on_stream_.find(stream);
  if (found == on_stream_.end()) return none;
  const auto later = std::ranges::lower_bound(found->second, std::pair(before_call, Index{0}));
  return later == found->second.begin() ? none : (later - 1)->second;
}

std::span<const Index> LaunchOrder::ended_in(Us from, Us to) const {
  constexpr std::ptrdiff_t few = 16;
  const auto end_of = [&](Index op) { return model_.ops[op].end(); };
  const auto last = std::ranges::upper_bound(by_end_, to, {}, end_of);
  return {std::ranges::upper_bound(last - std::min(few, last - by_end_.begin()), last, from, {}, end_of),
          last};
}

}  // namespace abreast::detail::explain
