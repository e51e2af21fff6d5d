#include "passes/lanes.hpp"

#include <algorithm>
#include <optional>

#include "program/cost_model.hpp"

namespace abreast::detail {

Lanes::Choice Lanes::choose(const Needs& needs, float duration_us, Pool pool) {
  for (const auto& need : needs.all()) {
    const State& state = lanes_[need.mark.lane];
    if (state.placed == need.mark.count && state.is_in(pool)) return {need.mark.lane};
  }
  std::uint32_t of_its_kind = 0;
  std::optional<Lane> lightest;
  std::optional<Lane> past_the_limit;
  for (Lane lane = 0; lane < size(); ++lane) {
    const State& state = lanes_[lane];
    if (state.kind != pool.kind) continue;
    ++of_its_kind;
    if (state.is_in(pool)) {
      if (free_for(lane, needs)) return {lane};
      if (!lightest || state.load_us < lanes_[*lightest].load_us) lightest = lane;
    } else if (!state.lent && !past_the_limit) {
      past_the_limit = lane;
    }
  }
  if (of_its_kind < pool.limit || (!lightest && !past_the_limit)) return {open(pool.kind, of_its_kind)};
  if (!lightest) return {*past_the_limit, true};

  // Staying with a dependency saves a wait, which is worth one step of imbalance.
  const float tolerated_us = lanes_[*lightest].load_us + std::max(duration_us, costs::least_step_us);
  for (const auto& need : needs.all()) {
    const State& state = lanes_[need.mark.lane];
    if (state.is_in(pool) && state.load_us <= tolerated_us) return {need.mark.lane, true};
  }
  return {*lightest, true};
}

Lane Lanes::open(LaneKind kind, std::uint32_t rank) {
  State& added = lanes_.emplace_back();
  added.kind = kind;
  added.rank = rank;
  for (State& state : lanes_) state.known.resize(lanes_.size());
  return size() - 1;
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
  state.load_us += std::max(duration_us, costs::least_step_us);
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
  return state.reached == state.placed || std::ranges::any_of(needs.all(), drains_it);
}

}  // namespace abreast::detail
