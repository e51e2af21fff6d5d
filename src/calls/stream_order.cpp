#include "calls/stream_order.hpp"

#include <algorithm>
#include <utility>

namespace abreast::detail::calls {
namespace {

void include(StreamOrder::Nodes& nodes, const StreamOrder::Nodes& more) {
  for (const std::uint32_t node : more) {
    if (std::ranges::find(nodes, node) == nodes.end()) nodes.push_back(node);
  }
}

}  // namespace

StreamOrder::Nodes StreamOrder::ahead_on(CUstream stream) const {
  Nodes ahead;
  for (const auto& [other, last] : lasts_) {
    if (other == stream || other == nullptr || stream == nullptr) include(ahead, last);
  }
  return ahead;
}

StreamOrder::Nodes StreamOrder::add(std::uint32_t node, CUstream stream) {
  Nodes ahead = ahead_on(stream);
  if (!std::exchange(follows_finished_[stream], true)) include(ahead, finished_);
  std::ranges::sort(ahead);
  lasts_[stream] = {node};
  return ahead;
}

void StreamOrder::wait(CUstream stream, CUevent event) {
  const auto found = events_.find(event);
  found != events_.end() ? include(lasts_[stream], found->second) : awaited_early_.push_back(event);
}

bool StreamOrder::waits_for_the_outside() const {
  return !std::ranges::all_of(awaited_early_, [&](CUevent event) { return events_.contains(event); });
}

void StreamOrder::note_finished(CUevent event) {
  if (const auto found = events_.find(event); found != events_.end()) include(finished_, found->second);
  follows_finished_.clear();
}

void StreamOrder::note_finished(CUstream stream) {
  Nodes ahead = ahead_on(stream);
  if (stream != nullptr) include(ahead, finished_);
  finished_ = std::move(ahead);
  follows_finished_.clear();
}

std::vector<CUstream> StreamOrder::streams() const {
  std::vector<CUstream> all;
  all.reserve(lasts_.size());
  for (const auto& [stream, last] : lasts_) all.push_back(stream);
  return all;
}

}  // namespace abreast::detail::calls
