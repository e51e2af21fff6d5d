#include "schedule/lanes.hpp"

#include <algorithm>

namespace abreast::detail {
namespace {

// What a short or unmeasured step adds to its lane's load.
constexpr float least_step_us = 5;

}  // namespace

Lanes::Choice Lanes::choose(const Needs& needs, float duration_us) {
  for (const auto& need : needs.all()) {
    const State& state = lanes_[need.mark.lane];
    if (state.placed == need.mark.count && !state.lent) return {need.mark.lane};
  }
  // Low lanes first: neighbouring streams sit in different hardware queues.
  for (Lane lane = 0; lane < size(); ++lane) {
    if (free_for(lane, needs)) return {lane};
  }
  if (size() >= limit_ && !std::ranges::all_of(lanes_, &State::lent)) {
    return {least_loaded(needs, duration_us), true};
  }
  lanes_.emplace_back();
  for (State& state : lanes_) state.known.resize(lanes_.size());
  return {size() - 1};
}

Mark Lanes::place(Lane lane, const Needs& needs, float duration_us, std::vector<Mark>& after) {
  State& state = lanes_[lane];
  after.clear();
  for (const auto& need : needs.all()) {
    const Mark mark = need.mark;
    if (mark.lane == lane || mark.count <= std::max(lanes_[mark.lane].reached, state.known[mark.lane]))
      continue;
    const auto covers_it = [&](const Needs::Need& other) {
      return other.mark.lane != mark.lane && implied(other.mark, mark.lane) >= mark.count;
    };
    if (std::ranges::none_of(needs.all(), covers_it)) after.push_back(mark);
  }

  ++state.placed;
  for (const Mark mark : after) {
    for (Lane other = 0; other < size(); ++other) {
      state.known[other] = std::max(state.known[other], implied(mark, other));
    }
    state.last_wait = state.placed;
  }
  state.load_us += std::max(duration_us, least_step_us);
  return {lane, state.placed};
}

void Lanes::reach(Mark mark) {
  State& state = lanes_[mark.lane];
  if (mark.count <= state.reached) return;
  state.load_us *= static_cast<float>(state.placed - mark.count) / static_cast<float>(backlog(mark.lane));
  state.reached = mark.count;
}

// How far `lane` is sure to have got at `mark`. A lane's knowledge dates from its last wait.
std::uint64_t Lanes::implied(Mark mark, Lane lane) const {
  if (mark.lane == lane) return mark.count;
  const State& state = lanes_[mark.lane];
  return state.last_wait <= mark.count ? state.known[lane] : 0;
}

bool Lanes::free_for(Lane lane, const Needs& needs) const {
  const State& state = lanes_[lane];
  const auto drains_it = [&](const Needs::Need& need) { return implied(need.mark, lane) >= state.placed; };
  return !state.lent && (state.reached == state.placed || std::ranges::any_of(needs.all(), drains_it));
}

Lane Lanes::least_loaded(const Needs& needs, float duration_us) const {
  const auto lighter = [](const State& a, const State& b) {
    return a.lent != b.lent ? b.lent : a.load_us < b.load_us;
  };
  const auto lightest = std::ranges::min_element(lanes_, lighter);
  // Staying with a dependency saves a wait, which is worth one step of imbalance.
  const float tolerated_us = lightest->load_us + std::max(duration_us, least_step_us);
  for (const auto& need : needs.all()) {
    const State& state = lanes_[need.mark.lane];
    if (!state.lent && state.load_us <= tolerated_us) return need.mark.lane;
  }
  return static_cast<Lane>(lightest - lanes_.begin());
}

}  // namespace abreast::detail
