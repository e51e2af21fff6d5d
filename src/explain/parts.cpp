#include "explain/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

namespace abreast::detail::explain {
namespace {

// Such as a constant. Libraries follow it with a wait, which is part of it.
bool is_a_small_upload(const Model& model, const HostCall& call) {
  constexpr std::uint64_t most_bytes = 4096;
  const bool ends_a_copy = call.kind == CallKind::wait_for_stream && call.previous != none &&
                           call.start - model.calls[call.previous].end < promptly;
  const Index op = ends_a_copy ? model.calls[call.previous].first_op : call.first_op;
  return op != none && model.ops[op].recorded->direction == Operation::Direction::upload &&
         model.ops[op].recorded->size <= most_bytes;
}

bool can_be_replayed(const Model& model, const HostCall& call) {
  if (is_a_small_upload(model, call)) return true;
  if (call.first_op == none) return call.activity != Activity::waiting;
  const Op& op = model.ops[call.first_op];
  return call.kind != CallKind::graph_launch && !op.is_transfer() && !op.is_communication;
}

// If such a function were called often, those calls would be part of the step.
bool has_calls_outside(const Model& model, const std::string& function, const std::string& loop) {
  std::set<trace::Name> seen;
  return std::ranges::any_of(model.calls, [&](const HostCall& call) {
    const trace::Name repeated = model.trace->calls[call.recorded].repeated;
    if (!seen.insert(repeated).second) return false;
    const std::string all = fmt::format(";{};", model.trace->names[repeated]);
    return all.find(';' + function + '@') != std::string::npos &&
           all.find(';' + loop + ';') == std::string::npos;
  });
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
  const std::vector<std::vector<std::string>> all_around = places_around(model, step, places);
  for (Index call = step.first; const auto& around : all_around) {
    const auto& before = all_around[(call - step.first + step.size() - 1) % step.size()];
    const bool fits = can_be_replayed(model, model.calls[call]);
    bool is_in_a_loop = false;
    for (std::size_t depth = 0; const std::string& called : around) {
      const std::string place = called.substr(0, called.find('@', called.rfind(':')));
      const std::vector<bool> none_yet(parts.contains(place) ? 0 : step.size());
      Part& part = parts.try_emplace(place, Part{place, none_yet, none_yet}).first->second;
      part.is_called_anew[call - step.first] = std::ranges::count(before, called) == 0;
      part.makes[call - step.first] = fits;
      ++part.calls;
      part.launches += fits && model.calls[call].first_op != none ? 1U : 0U;
      part.depth = std::max(part.depth, depth++);
      part.has_a_loop = part.has_a_loop || is_in_a_loop;
      is_in_a_loop = is_in_a_loop || !part.is_a_function();
      if (!fits && part.obstacle == none) part.obstacle = call;
      if (part.upload == none && is_a_small_upload(model, model.calls[call])) part.upload = call;
    }
    ++call;
  }
  std::vector<Part> all;
  all.reserve(parts.size());
  for (Part& part : parts | std::views::values) all.push_back(std::move(part));
  std::ranges::stable_sort(all, {}, &Part::depth);
  return all;
}

// A function that is called over and over from one line shows only in its calls' repeating, with no loop of
// its own.
void find_calls_in_a_row(const Model& model, Interval step, Part& part) {
  constexpr Index fewest_in_a_row = 8;
  const auto recorded = [&](Index place) {
    return &model.trace->calls[model.calls[step.first + place].recorded];
  };
  const auto look_of = [&](Index place) {
    const Index op = model.calls[step.first + place].first_op;
    return std::tuple(recorded(place)->site, recorded(place)->repeated,
                      op != none ? model.ops[op].recorded->name : 0);
  };
  for (Index first = 0, last = 1; first < step.size(); first = last++) {
    if (!part.makes[first]) continue;
    while (last < step.size() && part.makes[last] && !part.is_called_anew[last]) ++last;
    Index period = 1;
    while (first + period < last && look_of(first + period) != look_of(first)) ++period;
    const auto repeats = [&](Index place) { return look_of(place) == look_of(place - period); };
    // One line's repeats may be a library's own loop.
    const auto is_another_line = [&](Index place) { return recorded(place)->site != recorded(first)->site; };
    if (last - first < fewest_in_a_row * period ||
        std::ranges::none_of(std::views::iota(first, first + period), is_another_line) ||
        !std::ranges::all_of(std::views::iota(first + period, last), repeats))
      continue;
    for (Index place = first + period; place < last; place += period) part.is_called_anew[place] = true;
  }
}

}  // namespace

// The loop that repeats the step may be a short one inside the function to replay, or that function may be an
// epoch, which is called too seldom. A trace cannot tell, so the step's size decides.
Part part_to_replay(const Model& model, Interval step, const Places& places) {
  constexpr Index enough_for_a_function = 8;
  constexpr Index enough_for_a_loops_body = 32;
  std::vector<Part> parts = parts_of(model, step, places);
  const auto loop = std::ranges::find_if(
      parts, [&](const Part& part) { return !part.is_a_function() && part.calls == step.size(); });
  // A function needs only the decorator, which is worth a tenth of the launches, unless each call makes few.
  // Of parts that make the same launches, the outer one does so in fewer calls.
  Part& best = *std::ranges::max_element(parts, {}, [&](const Part& part) {
    const bool is_around_the_loop =
        loop != parts.end() && part.calls == step.size() && part.depth > loop->depth;
    const bool is_a_wrapper = part.launches_a_call() < std::min(part.launches, enough_for_a_function);
    const double worth = !part.is_a_function() ? 1 : is_a_wrapper ? 0.5 : 1.1;
    return std::pair(is_around_the_loop ? -1 : part.launches * worth, part.depth);
  });
  // Only our recorder tells of loops.
  if (model.has_our_recorder() && best.is_a_function() && !best.has_a_loop)
    find_calls_in_a_row(model, step, best);
  if (best.launches >= (best.is_a_function() ? enough_for_a_function : enough_for_a_loops_body)) return best;
  const auto outer = std::find_if(loop, parts.end(), [&](const Part& part) {
    return part.is_a_function() && part.calls == step.size() && part.obstacle == none;
  });
  if (outer == parts.end() || has_calls_outside(model, outer->place, loop->place)) return best;
  outer->own_loop = loop->place;
  return *outer;
}

}  // namespace abreast::detail::explain
