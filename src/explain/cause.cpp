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

// By whole names, since a template's instantiations are different kernels.
std::string Case::main_name() const {
  std::map<trace::Name, std::pair<Us, const Instance*>> times;
  for (const Instance& each : instances) {
    const trace::Name name = each.subject == Instance::Subject::call
                                 ? model.trace->calls[model.calls[each.call].recorded].name
                                 : model.ops[each.op].recorded->name;
    times.try_emplace(name, 0, &each).first->second.first += each.duration;
  }
  return name_of(
      *std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; })->second.second);
}

std::size_t Case::streams() const {
  std::set<Index> seen;
  for (const Instance& each : instances) {
    if (each.op != none) seen.insert(model.ops[each.op].stream());
  }
  return seen.size();
}

double measured_bytes_a_us(const Model& model) {
  double bytes = 0;
  Us time = 0;
  for (const Op& op : model.ops) {
    if (op.recorded->host_memory != Operation::HostMemory::pinned || op.recorded->size < (1 << 20)) continue;
    bytes += static_cast<double>(op.recorded->size);
    time += op.duration();
  }
  return time > 0 ? bytes / time : 0;
}

double pinned_bytes_a_us(const Model& model) {
  constexpr std::uint32_t first_with_pcie_4 = 80;
  constexpr std::uint32_t first_with_pcie_5 = 90;
  const std::uint32_t generation = model.gpu.compute_capability;
  if (const double measured = measured_bytes_a_us(model); measured != 0) return measured;
  return generation == 0 || generation >= first_with_pcie_5 ? 45'000
         : generation >= first_with_pcie_4                  ? 24'000
                                                            : 12'000;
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
    const Us before_launch = op.idle - model.idle_after_launch(op);
    if (before_launch <= 0) continue;
    found.push_back({op.start() - op.idle, before_launch, number, op.blocker, Instance::Subject::gap});
    total += before_launch;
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
