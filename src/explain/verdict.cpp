#include "explain/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "explain/under_replay.hpp"
#include "explain/under_run.hpp"

namespace abreast::detail::explain {
namespace {

// An action that takes less work wins unless another gains this much more.
constexpr double worth_a_line = 1.1;
constexpr double worth_a_change = 1.25;

// Replay is the way to cheaper launches and to less Python, so a fix that promises those is only its ceiling.
bool is_what_replay_does(const Finding& finding, const Grounds& grounds, double replay_gain) {
  const bool removes_most = 1 - 1 / replay_gain >= (1 - 1 / finding.speedup.value_or(1)) / 2;
  return replay_gain >= least_gain &&
         (grounds.cheapens_launches || (finding.cause == host_bound.name && removes_most));
}

// A graph that is captured by hand is worth the work only where `run` leaves much of its gain.
bool is_what_run_does(const Finding& finding, const Grounds& grounds, double run_gain) {
  return grounds.cheapens_launches && 1 - 1 / run_gain >= 0.75 * (1 - 1 / finding.speedup.value_or(1));
}

const std::pair<Finding, Grounds>* best_change(const Diagnosis& diagnosis, const Verdict& verdict) {
  const std::pair<Finding, Grounds>* best = nullptr;
  const auto worth = [](const auto& each) {
    return std::pair(each.second.rank != Cause::Rank::after_other_gains, weight_of(each.first, each.second));
  };
  for (const auto& each : diagnosis.findings) {
    if (each.first.speedup < least_gain ||
        is_what_replay_does(each.first, each.second, verdict.replay_speedup.value_or(1)) ||
        is_what_run_does(each.first, each.second, verdict.run_speedup.value_or(1)))
      continue;
    if (best == nullptr || worth(each) > worth(*best)) best = &each;
  }
  return best;
}

std::string why_nothing_gains(const Diagnosis& diagnosis) {
  const auto is_full = [](const auto& each) { return each.first.cause == gpu_full.name; };
  return std::ranges::any_of(diagnosis.findings, is_full)
             ? "The kernels fill the GPU, so only faster kernels will gain."
             : "No single action gains 5% or more.";
}

}  // namespace

std::optional<Verdict> verdict_on(const Steps& steps, const Places& places, const Gains& gains,
                                  const Diagnosis& diagnosis) {
  if (!gains.span()) return std::nullopt;
  const Model& model = gains.model();
  Verdict verdict;
  verdict.device = model.device;
  verdict.rank = model.rank();
  verdict.steps = steps.count_in_focus(model);
  verdict.step_us = *gains.span() / static_cast<double>(std::max<std::size_t>(verdict.steps, 1));
  verdict.action = "none";
  verdict.advice = why_nothing_gains(diagnosis);
  double best = 1;
  const auto choose = [&](double gain, double margin, const char* action, std::string advice) {
    if (gain < least_gain || (best > 1 && gain < margin * best)) return false;
    best = gain;
    verdict.action = action;
    verdict.advice = std::move(advice);
    return true;
  };

  if (const std::optional<double> gain = gain_under_run(model, gains)) {
    verdict.run_speedup = rounded(*gain);
    choose(*gain, 1, "run", "Put `abreast run --` before the program's command. Nothing in it changes.");
  }
  if (const std::optional<ReplayAdvice> replay = advice_on_replay(model, steps, places, gains)) {
    verdict.replay_speedup = rounded(replay->gain);
    if (choose(replay->gain, replay->needs_changes ? worth_a_change : worth_a_line, "replay", replay->text))
      verdict.location = replay->location;
  }
  if (const auto* change = best_change(diagnosis, verdict)) {
    const Finding& finding = change->first;
    const std::string advice = fmt::format("{}{}. {}", finding.title,
                                           finding.location ? fmt::format(" ({})", *finding.location) : "",
                                           finding.fix.substr(0, change->second.plain_fix_size));
    // A guess at independence never outweighs what is safe as it stands.
    const bool may_win = best == 1 || change->second.rank != Cause::Rank::after_other_gains;
    if (may_win && choose(finding.speedup.value_or(1), worth_a_change, "change", advice)) {
      verdict.cause = finding.cause;
      verdict.location = finding.location;
      verdict.assumes_independence = finding.assumes_independence;
    }
  }
  verdict.possible_us = verdict.step_us / best;
  return verdict;
}

}  // namespace abreast::detail::explain
