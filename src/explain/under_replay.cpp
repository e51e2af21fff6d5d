#include "explain/under_replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "explain/library.hpp"
#include "explain/words.hpp"

namespace abreast::detail::explain {
namespace {

// From the benchmark of replay: what a replayed call costs the host.
constexpr Us replayed_call = 20;
// Its first three calls run the function.
constexpr std::size_t fewest_calls = 8;
constexpr Index most_calls_in_a_step = 20'000;

// A function or a loop's body, and which of a step's calls it makes.
struct Part {
  std::string place;  // empty for the whole step, where the trace has no source lines
  std::vector<bool> makes;
  Index calls = 0;
  Index launches = 0;
  Index obstacle = none;  // a call that cannot be replayed
  std::size_t depth = 0;  // how many other parts are inside it
  bool holds_several_steps = false;

  bool is_a_function() const { return place.find(" in ") != std::string::npos; }
};

bool can_be_replayed(const Model& model, const HostCall& call) {
  if (call.first_op == none) return call.activity != Activity::waiting;
  const Op& op = model.ops[call.first_op];
  return call.kind != CallKind::graph_launch && !op.is_transfer() && !op.is_communication;
}

// PyTorch's backward pass launches from a thread with no Python. Such calls belong to what is around both
// their neighbours.
std::vector<std::vector<std::string>> places_around(const Model& model, Interval step, const Places& places) {
  std::vector<std::vector<std::string>> around;
  for (Index call = step.first; call < step.last; ++call)
    around.push_back(places.repeated_around(model, model.calls[call]));
  const auto has_none = [](const auto& each) { return each.empty(); };
  for (auto first = around.begin(); (first = std::find_if(first, around.end(), has_none)) != around.end();) {
    const auto last = std::find_if_not(first, around.end(), has_none);
    if (first != around.begin() && last != around.end()) {
      std::vector<std::string> shared = *last;
      std::erase_if(shared,
                    [&](const std::string& each) { return std::ranges::count(first[-1], each) == 0; });
      std::fill(first, last, shared);
    }
    first = last;
  }
  if (std::ranges::all_of(around, has_none)) std::ranges::fill(around, std::vector<std::string>{""});
  return around;
}

std::vector<Part> parts_of(const Model& model, Interval step, const Places& places) {
  std::map<std::string, Part> parts;
  for (Index call = step.first; const auto& around : places_around(model, step, places)) {
    const bool fits = can_be_replayed(model, model.calls[call]);
    for (std::size_t depth = 0; const std::string& place : around) {
      Part& part = parts.try_emplace(place, Part{place, std::vector<bool>(step.size())}).first->second;
      part.makes[call - step.first] = fits;
      ++part.calls;
      part.launches += fits && model.calls[call].first_op != none ? 1U : 0U;
      part.depth = std::max(part.depth, depth++);
      if (!fits && part.obstacle == none) part.obstacle = call;
    }
    ++call;
  }
  // The loop that repeats the step may be a short one inside the function to replay, or that function may be
  // an epoch, which is called too seldom. A trace cannot tell, so the step's size decides.
  constexpr Index enough_for_a_function = 8;
  constexpr Index enough_for_a_loops_body = 32;
  const auto launches = std::ranges::max(parts | std::views::values, {}, &Part::launches).launches;
  const auto innermost = [&](const auto& fits) {
    std::size_t depth = SIZE_MAX;
    for (const Part& part : parts | std::views::values) {
      if (part.launches == launches && fits(part)) depth = std::min(depth, part.depth);
    }
    return depth;
  };
  const std::size_t loop =
      innermost([&](const Part& part) { return !part.is_a_function() && part.calls == step.size(); });
  const std::size_t around_it = innermost(
      [&](const Part& part) { return part.is_a_function() && part.depth > loop && part.obstacle == none; });
  const bool has_a_function = innermost(std::mem_fn(&Part::is_a_function)) < loop;
  const bool is_enough = launches >= (has_a_function ? enough_for_a_function : enough_for_a_loops_body);
  const std::size_t outermost = is_enough || around_it == SIZE_MAX ? loop : around_it;
  std::vector<Part> all;
  for (auto& [place, part] : parts) {
    part.holds_several_steps = part.calls == step.size() && part.depth > loop;
    if (part.depth <= outermost || part.calls < step.size()) all.push_back(part);
  }
  return all;
}

// A function needs only the decorator, which is worth a tenth of the launches. Of parts that make the same
// launches, the outer one does so in fewer calls.
const Part& best_of(const std::vector<Part>& parts) {
  return *std::ranges::max_element(parts, {}, [](const Part& part) {
    return std::pair(part.launches * (part.is_a_function() ? 1.1 : 1), part.depth);
  });
}

void replay_part(const Model& model, const Steps& steps, const Part& part, Scenario& scenario) {
  enum class Role : std::uint8_t { outside, first, later };
  std::vector<Role> roles(model.calls.size() + steps.calls);
  const bool is_the_whole_step = std::ranges::count(part.makes, false) == 0;
  for (const Index start : steps.starts) {
    for (Index place = 0; place < steps.calls; ++place) {
      const bool begins = is_the_whole_step ? place == 0 && !part.holds_several_steps
                                            : !part.makes[(place + steps.calls - 1) % steps.calls];
      if (part.makes[place]) roles[start + place] = begins ? Role::first : Role::later;
    }
  }
  Us inside = 0;
  double count = 0;
  scenario.change_gaps([&](Index call, Us gap) {
    if (roles[call] == Role::later) inside += gap, ++count;
    return roles[call] == Role::later ? 0 : gap;
  });
  // The time before a function's first launch is partly its own, and partly the loop's other work.
  const Us its_own = count != 0 ? 2 * inside / count : slow_launch_interval;
  scenario.change_gaps([&](Index call, Us gap) {
    return roles[call] == Role::first ? replayed_call + std::max(0.0, gap - its_own) : gap;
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
    return !is_replayed(call) ? Scenario::as_it_was : call.first_op != none ? graph_node_us(model) : 0;
  });
  scenario.put_in_a_graph([&](const Op& op) { return op.call != none && roles[op.call] != Role::outside; });
}

// A launch that is given a new number in most steps.
Index launch_with_new_numbers(const Model& model, const Steps& steps, const Part& part) {
  for (Index place = 0; place < steps.calls; ++place) {
    const auto is_new = [&](Index start) {
      const Index op = start + place < model.calls.size() ? model.calls[start + place].first_op : none;
      return op != none && model.ops[op].recorded->has_new_numbers;
    };
    if (part.makes[place] && 2 * std::ranges::count_if(steps.starts, is_new) > std::ssize(steps.starts))
      return steps.starts.front() + place;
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
  const std::vector<Part> parts = parts_of(model, {middle, middle + steps.calls}, places);
  const Part& part = best_of(parts);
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
  const auto add = [&](Index call, const std::string& what, std::string_view how) {
    const std::string place = places.of(model, model.calls[call]);
    advice.text +=
        fmt::format(" It cannot replay {}{}, so {}.", what, place.empty() ? "" : " at " + place, how);
    advice.needs_changes = true;
  };
  if (part.obstacle != none)
    add(part.obstacle, "the " + clipped(model.name_of(model.calls[part.obstacle]), 60),
        "do that outside the function");
  if (const Index launch = launch_with_new_numbers(model, steps, part); launch != none)
    add(launch, "the number that changes in the launch", "keep that number in an array on the GPU");
  return advice;
}

}  // namespace abreast::detail::explain
