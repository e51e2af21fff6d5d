#include "replay/fused_rival.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace abreast::detail {
namespace {

// Null unless it is of one block, and has PTX that was understood.
const Launch* lone_block(const Node& node) {
  const auto* launch = std::get_if<Launch>(&node.operation);
  const bool is_understood =
      launch != nullptr && (launch->kernel->fusability.block != Fusability::Block::none ||
                            !launch->kernel->fusability.obstacle.empty());
  return is_understood && launch->grid == Dim3{} && node.duration_us <= costs::short_us ? launch : nullptr;
}

auto shape_of(const Launch& launch) { return std::tie(launch.grid, launch.block, launch.shared_bytes); }

}  // namespace

std::unique_ptr<FusedRival> FusedRival::of(StoredGraph& plain, const CostModel& model) {
  const Program& program = plain.program();
  std::unique_ptr<FusedRival> rival;
  for (const Node& node : program.nodes()) {
    const auto is_lone = [&](Edge edge) { return lone_block(program[edge.node]) != nullptr; };
    const Launch* launch = lone_block(node);
    if (launch == nullptr || std::ranges::none_of(program.follows(node), is_lone)) continue;
    if (!rival) rival = std::make_unique<FusedRival>(plain, model);
    if (const std::string& obstacle = launch->kernel->fusability.obstacle;
        !obstacle.empty() && rival->obstacle_.empty())
      rival->obstacle_ = fmt::format("  {} is not fused: it {}.\n", launch->kernel->name(), obstacle);
  }
  return rival;
}

StoredGraph::Choice FusedRival::choose(Device& device, bool may_time) {
  const bool is_forced = model_.fusing == Fusing::always;
  if (state_ == State::waiting && (++replays_ == costs::sightings_to_build || is_forced)) start(device);
  if ((is_forced || state_ != State::building) && builder_.joinable()) builder_.join();
  if (state_ == State::built) take_up();
  if (state_ == State::racing) judge();
  if (state_ == State::won) return {fused_.get()};

  if (state_ != State::racing || !may_time) return {&plain_};
  const bool is_plains_turn = plain_runs_.timed == fused_runs_.timed;
  Runner& runner = is_plains_turn ? plain_runs_ : fused_runs_;
  if (runner.timed == costs::timed_replays) return {&plain_};
  ++runner.timed;
  return {is_plains_turn ? &plain_ : fused_.get(), &runner.durations};
}

void FusedRival::start(Device& device) {
  state_ = State::building;
  try {
    builder_ = std::jthread([this, &device, program = plain_.program()](const std::stop_token& stop) mutable {
      state_ = build(device, std::move(program), stop);
    });
  } catch (const std::system_error&) {
    state_ = State::refused;
  }
}

FusedRival::State FusedRival::build(Device& device, Program program, const std::stop_token& stop) try {
  const auto steps_before = static_cast<float>(program.steps.groups.size());
  CostModel model = model_;
  model.fusing = Fusing::never;  // it has no rival of its own
  auto fused = std::make_unique<StoredGraph>(std::move(program), model, into_a_fused_graph);
  const Steps& steps = fused->program().steps;
  const bool gains_little = static_cast<float>(steps.groups.size()) > costs::most_steps_left * steps_before;
  if (steps.fusions.empty() || (gains_little && model_.fusing != Fusing::always)) return State::refused;

  for (const Fusion& fusion : steps.fusions) {
    const std::shared_future<void> compiled = device.compile(fusion);
    while (compiled.wait_for(costs::longest_nap) != std::future_status::ready) {
      if (stop.stop_requested()) return State::refused;
    }
    compiled.get();
  }
  fused->build(device);
  fused_ = std::move(fused);
  return State::built;
} catch (
    const std::exception& error) {  // the plain graph gives the same results, and will meet a fault itself
  why_refused_ = fmt::format("  Its chains could not be fused: {}\n", error.what());
  return State::refused;
}

// The arguments may have changed while it was built.
void FusedRival::take_up() {
  state_ = State::racing;
  const Program& program = plain_.program();
  for (std::uint32_t node = 0; node < program.size(); ++node) replace(node, program[node].operation);
}

void FusedRival::judge() {
  if (model_.fusing == Fusing::always) {
    state_ = State::won;
  } else if (std::min(plain_runs_.durations.samples(), fused_runs_.durations.samples()) ==
             costs::timed_replays) {
    const bool wins = fused_runs_.durations.estimate() * costs::least_gain < plain_runs_.durations.estimate();
    state_ = wins ? State::won : State::lost;
  }
}

// A window may come back with other grids, which only the plain graph's batches are known to suit.
void FusedRival::replace(std::uint32_t node, const Operation& operation) {
  if (state_ != State::racing && state_ != State::won) return;
  const Program& program = fused_->program();
  const auto* launch = std::get_if<Launch>(&operation);
  if (launch != nullptr && program.steps.groups[program[node].step].members.size > 1 &&
      shape_of(*launch) != shape_of(std::get<Launch>(program[node].operation))) {
    state_ = State::reshaped;
    return;
  }
  fused_->replace(node, operation);
}

std::string FusedRival::describe() const {
  const State state = state_;
  if (state == State::refused) return obstacle_ + why_refused_;
  if ((state != State::won && state != State::lost) || model_.fusing == Fusing::always) return obstacle_;
  return obstacle_ + fmt::format("  It takes {:.0f} us with its chains fused, and {:.0f} us without{}.\n",
                                 fused_runs_.durations.estimate(), plain_runs_.durations.estimate(),
                                 state == State::won ? "" : ", so they are not fused");
}

}  // namespace abreast::detail
