#include "explain/one_off.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "explain/findings.hpp"

namespace abreast::detail::explain {
namespace {

std::pair<const Cause*, std::string> tell(Activity activity, const Case& found) {
  const std::string calls = counted(found.instances.size(), "call");
  switch (activity) {
    case Activity::loading:
      return {&lazy_load, "loading kernels, in " + calls};
    case Activity::allocating:
      return {&allocation, "allocating and freeing, in " + calls};
    case Activity::pageable_copy:
      return {&pageable_copy, "copying unpinned memory, in " + calls};
    case Activity::computing:
      return {&host_bound, "of the CPU's own work"};
    default:
      return {&host_sync, fmt::format("blocked in {}, mostly {}", calls, found.main_name())};
  }
}

}  // namespace

std::vector<OneOffCost> one_off_costs_in(const Model& model, Interval whole, const Places& places) {
  const Us span = model.span(whole);
  const Us first = model.ops[whole.first].start();
  const Us steady = model.ops[model.focus.first].start();
  std::map<Activity, std::vector<Instance>> found;
  const auto add = [&](Activity activity, Us start, Us end, Index call, Instance::Subject subject) {
    for (const auto& [from, to] :
         {std::pair(first, steady), std::pair(steady + model.focus_span, first + span)}) {
      const Us length = std::min(end, to) - std::max(start, from);
      if (length > promptly) found[activity].push_back({std::max(start, from), length, none, call, subject});
    }
  };
  for (Index number = 0; number < model.calls.size(); ++number) {
    const HostCall& call = model.calls[number];
    if (call.previous != none && call.is_slow)
      add(Activity::computing, model.calls[call.previous].end, call.start, number, Instance::Subject::gap);
    if (call.blocks()) {
      add(call.activity == Activity::blocked_launch ? Activity::waiting : call.activity, call.start, call.end,
          number, Instance::Subject::call);
    }
  }

  std::vector<OneOffCost> costs;
  for (auto& [activity, instances] : found) {
    const Case each{model, std::move(instances)};
    if (each.total() < span / 50) continue;
    const auto [cause, words] = tell(activity, each);
    const Whereabouts where = locate(each, places);
    costs.push_back({std::string(cause->name), model.device, model.rank(), each.total(), where.location,
                     fmt::format("{} {}.{}", time_text(each.total()), words, where.sentence)});
  }
  return costs;
}

}  // namespace abreast::detail::explain
