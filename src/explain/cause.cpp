#include "explain/cause.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "explain/figures.hpp"
#include "trace/sorting.hpp"

namespace abreast::detail::explain {

Us Case::total() const {
  return std::accumulate(instances.begin(), instances.end(), 0.0,
                         [](Us sum, const Instance& each) { return sum + each.duration; });
}

Us time_covered_by(const Case& found) {
  const std::vector<Instance>& instances = found.instances;
  const Us first = found.model.focus_ops().front().start();
  std::vector<Index> in_order(instances.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  trace::put_in_order(in_order, [&](Index each) { return instances[each].start; });
  Union all;
  for (const Index each : in_order)
    all.add(std::max(instances[each].start, first), instances[each].start + instances[each].duration);
  return std::min(all.length, found.span());
}

std::string Case::part_of_span() const {
  return fmt::format("{} of {}", time_text(covered), time_text(span()));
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

bool Case::are_tasks() const {
  return std::ranges::all_of(instances, [&](const Instance& each) {
    return each.op != none && model.ops[each.op].recorded->is_task;
  });
}

std::string if_it_has(std::string_view words, fmt::format_string<std::string_view&> sentence) {
  return words.empty() ? "" : fmt::format(sentence, words);
}

std::string fewer_launches(const Library& library) {
  if (&library == &jax) return "Put the whole step under one `jax.jit`, and its loop in `jax.lax.fori_loop`.";
  return library.graph.empty()
             ? "Fuse the launches into fewer, larger kernels."
             : fmt::format(
                   "Capture the launches in a CUDA graph, by {}, or fuse them into fewer, larger kernels.",
                   library.graph);
}

std::string cheaper_launches_with_abreast(const Case& found) {
  if (found.are_tasks())
    return "`with ab.record() as plan:`, then `plan.run()`; or `with ab.concurrent():`, which batches them.";
  return found.library().can_be_replayed
             ? "`@ab.replay` above the step's function takes the Python out, and `abreast run` the driver's "
               "time."
             : "`abreast run` makes graphs of launches that repeat, with no change to the program.";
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

// Room that is not written to takes no memory, whereas growing a vector holds two copies.
std::vector<Instance> room_for_instances(const Model& model) {
  std::vector<Instance> room;
  room.reserve(std::max(model.focus.size(), model.focus_calls.size()));
  return room;
}

std::vector<Instance> calls_that_are(const Model& model, Activity activity) {
  std::vector<Instance> found = room_for_instances(model);
  for (Index number = model.focus_calls.first; number < model.focus_calls.last; ++number) {
    const HostCall& call = model.calls[number];
    if (call.activity == activity)
      found.push_back({call.start, call.duration(), call.first_op != none ? call.first_op : call.waited,
                       number, Instance::Subject::call});
  }
  return found;
}

std::vector<Instance> idle_times_from(const Model& model, Activity activity) {
  std::vector<Instance> found = room_for_instances(model);
  Us total = 0;
  for (Index number = model.focus.first + 1; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if (op.why != Tie::launch || op.host != activity || op.idle == 0 || op.blocker == none) continue;
    const Us before_launch = op.idle - model.idle_after_launch(op);
    if (before_launch <= 0) continue;
    found.push_back({op.start() - op.idle, before_launch, number, op.blocker, Instance::Subject::gap});
    total += before_launch;
  }
  if (total < 0.02 * model.focus_span) found.clear();
  return found;
}

std::vector<Instance> delays_from(const Model& model, Tie tie) {
  std::vector<Instance> found = room_for_instances(model);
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
