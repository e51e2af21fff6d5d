#include "explain/cause.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "explain/figures.hpp"

namespace abreast::detail::explain {

Us Case::total() const {
  return std::accumulate(instances.begin(), instances.end(), 0.0,
                         [](Us sum, const Instance& each) { return sum + each.duration; });
}

Us Case::covered() const {
  const Us first = model.ops[model.focus.first].start();
  std::vector<std::pair<Us, Us>> stretches;
  stretches.reserve(instances.size());
  for (const Instance& each : instances)
    stretches.emplace_back(std::max(each.start, first), each.start + each.duration);
  std::ranges::sort(stretches);
  Union all;
  for (const auto& [start, end] : stretches) all.add(start, end);
  return std::min(all.length, span());
}

std::string Case::part_of_span() const {
  return fmt::format("{} of {}", time_text(covered()), time_text(span()));
}

std::string Case::name_of(const Instance& instance) const {
  if (instance.subject == Instance::Subject::call)
    return clipped(model.name_of(model.calls[instance.call]), 60);
  const std::string name = short_name(model.name_of(model.ops[instance.op]));
  return instance.subject == Instance::Subject::gap ? "idle before " + name : name;
}

std::string Case::main_name() const {
  constexpr std::size_t enough = 5000;
  std::map<std::string, Us> times;
  for (std::size_t each = 0; each < std::min(enough, instances.size()); ++each)
    times[name_of(instances[each])] += instances[each].duration;
  return std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; })->first;
}

std::size_t Case::streams() const {
  std::set<Index> seen;
  for (const Instance& each : instances) {
    if (each.op != none) seen.insert(model.ops[each.op].stream());
  }
  return seen.size();
}

std::vector<Instance> calls_that_are(const Model& model, Activity activity) {
  std::vector<Instance> found;
  for (Index number = model.focus_calls.first; number < model.focus_calls.last; ++number) {
    const HostCall& call = model.calls[number];
    if (call.activity == activity)
      found.push_back({call.start, call.duration(), call.first_op != none ? call.first_op : call.waited,
                       number, Instance::Subject::call});
  }
  return found;
}

std::vector<Instance> idle_times_from(const Model& model, Activity activity) {
  std::vector<Instance> found;
  Us total = 0;
  for (Index number = model.focus.first + 1; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if (op.why != Tie::launch || op.host != activity || op.idle == 0 || op.blocker == none) continue;
    found.push_back({op.start() - op.idle, op.idle, number, op.blocker, Instance::Subject::gap});
    total += op.idle;
  }
  if (total < 0.02 * model.span(model.focus)) found.clear();
  return found;
}

std::vector<Instance> delays_from(const Model& model, Tie tie) {
  std::vector<Instance> found;
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if (op.why != tie) continue;
    Us otherwise =
        op.call != none ? std::min(model.calls[op.call].end, op.start()) : model.ops[op.blocker].start();
    if (op.previous != none && tie != Tie::stream)
      otherwise = std::max(otherwise, model.ops[op.previous].done);
    if (op.start() - otherwise > promptly)
      found.push_back({otherwise, op.start() - otherwise, number, op.call});
  }
  return found;
}

}  // namespace abreast::detail::explain
