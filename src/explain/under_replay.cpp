#include "explain/under_replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "explain/figures.hpp"
#include "explain/library.hpp"
#include "explain/parts.hpp"
#include "explain/words.hpp"

namespace abreast::detail::explain {
namespace {

// From the benchmark of replay: what a replayed call costs the host, and each launch in it.
constexpr Us replayed_call = 8;
constexpr Us replayed_launch = 0.4;
// Its first three calls run the function.
constexpr std::size_t fewest_calls = 8;
constexpr Index most_calls_in_a_step = 20'000;

void replay_part(const Model& model, const Steps& steps, const Part& part, Scenario& scenario) {
  enum class Role : std::uint8_t { outside, first, later };
  std::vector<Role> roles(model.calls.size() + steps.calls);
  const bool is_the_whole_step = std::ranges::count(part.makes, false) == 0;
  for (const Index start : steps.starts) {
    for (Index place = 0; place < steps.calls; ++place) {
      const bool begins = part.is_called_anew[place] ||
                          (is_the_whole_step ? place == 0 && part.own_loop.empty()
                                             : !part.makes[(place + steps.calls - 1) % steps.calls]);
      if (part.makes[place]) roles[start + place] = begins ? Role::first : Role::later;
    }
  }
  std::vector<Us> inside;
  scenario.change_gaps([&](Index call, Us gap) {
    if (roles[call] == Role::later) inside.push_back(gap);
    return gap;
  });
  // The time before a function's first launch is partly its own, and partly the loop's other work. Where it
  // holds several steps, any gap may be that one.
  const Us its_own =
      inside.empty() ? slow_launch_interval : 3 * decile(std::move(inside), part.own_loop.empty() ? 9 : 5);
  scenario.change_gaps([&](Index call, Us gap) {
    if (roles[call] == Role::first) return replayed_call + std::max(0.0, gap - its_own);
    if (roles[call] == Role::outside) return gap;
    return part.own_loop.empty() ? 0 : std::max(0.0, gap - std::max(its_own, slow_launch_interval));
  });
  const auto is_replayed = [&](const HostCall& call) {
    return roles[model.number_of(call)] != Role::outside;
  };
  // A replay keeps the order that freeing gave to several streams.
  const auto is_on_another_stream = [&](const Op& op) {
    return op.stream() != model.focus_ops().front().stream();
  };
  if (std::ranges::none_of(model.focus_ops(), is_on_another_stream)) scenario.unblock(is_replayed);
  scenario.limit_calls(Tie::cost, [&](const HostCall& call) {
    return !is_replayed(call) ? Scenario::as_it_was : call.first_op != none ? replayed_launch : 0;
  });
  scenario.put_in_our_graph([&](const Op& op) { return op.call != none && roles[op.call] != Role::outside; });
}

// A launch that is given more different numbers than a function keeps recordings for. A loop of the
// function's own may count a few by itself.
Index launch_with_new_numbers(const Model& model, const Steps& steps, const Part& part) {
  const std::size_t most = part.own_loop.empty() ? 8 : 64;
  for (Index place = 0; place < steps.calls; ++place) {
    std::bitset<256> seen;
    for (const Index start : steps.starts) {
      const Index op = start + place < model.calls.size() ? model.calls[start + place].first_op : none;
      if (op != none) seen.set(model.ops[op].recorded->numbers);
    }
    if (part.makes[place] && seen.count() > most) return steps.starts.front() + place;
  }
  return none;
}

std::string where_to_decorate(const Part& part) {
  if (part.is_a_function()) {
    const std::size_t in = part.place.rfind(" in ");
    return fmt::format("Write `@ab.replay` above `def {}`, at {}, with `import abreast as ab`.",
                       part.place.substr(in + 4), part.place.substr(0, in));
  }
  return fmt::format(
      "Make the body of the {} a function, and write `@ab.replay` above it, with `import abreast as ab`.",
      part.place.empty() ? "main loop" : "loop at " + part.place);
}

}  // namespace

std::optional<ReplayAdvice> advice_on_replay(const Model& model, const Steps& steps, const Places& places,
                                             const Gains& gains) {
  // Other profilers are mostly given a few steps of a longer loop.
  const bool is_too_short = steps.starts.size() < (model.has_our_recorder() ? fewest_calls : 1);
  if (!model.is_cuda() || model.launches_block || is_too_short || steps.calls > most_calls_in_a_step)
    return std::nullopt;
  const Index middle = steps.starts[steps.starts.size() / 2];
  const Part part = part_to_replay(model, {middle, middle + steps.calls}, places);
  const std::string_view site = model.trace->names[model.trace->calls[model.calls[middle].recorded].site];
  const bool is_python = !part.place.empty() || site.find(".py:") != std::string_view::npos;
  const bool suits = model.library->can_be_replayed || (model.library == &cuda && is_python);
  const bool has_nccl = part.obstacle != none && model.calls[part.obstacle].first_op != none &&
                        model.ops[model.calls[part.obstacle].first_op].is_communication;
  if (!suits || has_nccl || part.launches == 0) return std::nullopt;
  const std::optional<double> gain =
      gains.of([&](Scenario& scenario) { replay_part(model, steps, part, scenario); });
  if (!gain) return std::nullopt;

  ReplayAdvice advice{*gain, part.place.empty() ? std::nullopt : std::optional(part.place),
                      where_to_decorate(part)};
  const auto at = [&](Index call) {
    const std::string place = places.of(model, model.calls[call]);
    return place.empty() ? place : " at " + place;
  };
  if (!part.own_loop.empty()) {
    advice.text += fmt::format(
        " If it is called only a few times, make the body of its loop at {} a function, and decorate that "
        "instead.",
        part.own_loop);
  }
  if (part.upload != none)
    advice.text +=
        fmt::format(" If the data of the upload{} changes, make that outside the function.", at(part.upload));
  if (part.obstacle != none) {
    advice.text += fmt::format(" It cannot replay the {}{}, so do that outside the function.",
                               clipped(model.name_of(model.calls[part.obstacle]), 60), at(part.obstacle));
  }
  const Index launch = launch_with_new_numbers(model, steps, part);
  if (launch != none) {
    advice.text += fmt::format(
        " It cannot replay the number that changes in the launch{}, so keep that number in an array on the "
        "GPU.",
        at(launch));
  }
  advice.needs_changes = part.obstacle != none || launch != none;
  return advice;
}

}  // namespace abreast::detail::explain
