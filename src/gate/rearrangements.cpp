#include "gate/rearrangements.hpp"

#include "compile/type_names.hpp"
#include "gate/estimate.hpp"

namespace abreast::detail::gate {
namespace {

constexpr std::array unfused{batch, place};
constexpr std::array fused{fuse, batch, place};

bool is_long(const Held* call) {
  return call->shape != nullptr && call->durations().estimate() >= costs::heavy_us;
}

// A graph across streams makes each wait for all, and a kernel that is not understood may wait for another's.
bool may_share_a_graph(const Held* call) {
  return call->shape == nullptr ||
         (call->kernel()->ends_by_itself() && call->durations().estimate() <= costs::short_us);
}

bool has_independent_launches(const Steps& steps) {
  return std::ranges::any_of(steps.groups, [](const Group& step) {
    return step.verdict == Verdict::fused ? step.chains.size > 1 : step.members.size > 1;
  });
}

void note_obstacle(Tally& tally, const SeenKernel& kernel, std::string_view why) {
  if (why.empty()) return;
  const std::string name = split_function(demangle(kernel.device.description.symbol)).name;
  const std::string_view whole = std::string_view(name).substr(0, name.find_first_of("<["));
  // CUB's namespaces alone would fill the report's space for a name.
  tally.note_obstacle(whole.substr(whole.rfind(':') + 1), why);
}

}  // namespace

void Rearrangements::study(SeenKernel& kernel) {
  if (kernel.study || !kernel.had_ptx) return;
  if (!kernel.studying.valid()) kernel.studying = studies_.study(kernel);
  if (!is_ready(kernel.studying)) return;
  try {
    kernel.study = kernel.studying.get();
  } catch (const std::exception&) {
    kernel.study = {.obstacle = "has PTX that could not be read"};
  }
  note_obstacle(tally_, kernel, kernel.study->obstacle);
  if (!kernel.study->is_confined) kernel.may_overlap = false;
  kernel.is_settled = !kernel.study->may_be_rewritten;
  kernel.device.code = kernel.study->code;
  kernel.device.description.name = kernel.study->name;
  kernel.device.description.variables = kernel.study->variables;
}

std::string Rearrangements::load_twin(SeenKernel& kernel) try {
  const cuda::Context& context = site_.context;
  SeenKernel::Twin twin = kernel.twinning.get();
  CUmodule module = nullptr;
  std::vector<Variable> variables;
  for (const std::string& symbol : kernel.device.description.variables) {
    context.check(context.driver.cuFuncGetModule(&module, kernel.device.function),
                  "finding a kernel's module");
    variables.push_back(cuda::variable_in(context, module, {symbol, symbol}));
  }
  std::string why_not = site_.rewriter.add_twin(kernel.device, variables, std::move(twin));
  twins_.push_back(std::move(kernel.device.twin_module));
  return why_not;
} catch (const std::exception& error) {
  return std::string("could not be rewritten: ") + error.what();
}

// Only a kernel that is launched often is rewritten.
void Rearrangements::settle(SeenKernel& kernel, Patience patience) {
  if (kernel.is_settled || kernel.launches < costs::launches_to_study) return;
  if (!kernel.had_ptx) {
    if (kernel.launches > costs::calls_in_a_trial / 2 && !kernel.is_promised_ptx() &&
        !std::exchange(kernel.lacks_ptx, true))
      note_obstacle(tally_, kernel, no_ptx);
    return;
  }
  study(kernel);
  if (!kernel.study || kernel.is_settled) return;
  if (!kernel.twinning.valid())
    kernel.twinning = studies_.compile_twin(kernel, cuda::target_of(site_.context));
  if (!is_ready(kernel.twinning) || !site_.is_calm(patience)) return;
  note_obstacle(tally_, kernel, load_twin(kernel));
  kernel.is_settled = true;
  cache_.clear();
}

// A sample is too long where the host was held up, or other streams were in the way.
void Rearrangements::time_again_if_due(const Held& call) {
  SeenKernel& kernel = *call.kernel();
  const float estimate = call.durations().estimate();
  float& judged_by = kernel.judged_by_us[call.is_narrow() ? 1 : 0];
  const bool has_become_short = estimate <= costs::short_us && judged_by > costs::short_us;
  if (estimate != unmeasured && (estimate < judged_by / 2 || has_become_short)) {
    cache_.clear();
    judged_by = estimate;
  }
  judged_by = std::max(judged_by, estimate);
  if (kernel.launches < kernel.launches_to_time_again ||
      estimate <= costs::timing_overhead_us + costs::driver_launch_us)
    return;
  kernel.launches_to_time_again = 2 * kernel.launches;
  kernel.needs_timing_again = true;
}

// Long kernels need not wait for twins.
bool Rearrangements::is_ready_for(Calls calls, Patience patience) {
  bool has_understood = false;
  bool is_waiting = false;
  for (const Shape* last = nullptr; const Held* call : calls) {
    SeenKernel* kernel = call->kernel();
    if (kernel != nullptr) ++kernel->launches;
    if (kernel == nullptr || std::exchange(last, call->shape) == call->shape) continue;
    time_again_if_due(*call);
    if (!is_long(call)) settle(*kernel, patience);
    has_understood = has_understood || kernel->ends_by_itself();
    is_waiting = is_waiting || (kernel->twinning.valid() && !is_long(call));
  }
  if (!has_understood) return false;
  for (const Held* call : calls) {
    if (call->shape == nullptr || call->durations().estimate() != unmeasured) continue;
    call->kernel()->needs_timing = true;
    is_waiting = true;
  }
  return !is_waiting || std::ranges::any_of(calls, is_long);
}

bool Rearrangements::launch(Calls calls, Patience patience) {
  if (calls.size() < 2) return false;
  wide_windows_left_ = std::max(0, wide_windows_left_ - 1);
  if (!is_ready_for(calls, patience) || !footprint_.read(calls)) return false;
  const std::span<const CUstream> streams = footprint_.streams();
  const bool follows_another_stream = std::exchange(last_stream_, streams.back()) != streams.front();
  const bool may_share =
      (streams.size() > 1 || follows_another_stream) && std::ranges::all_of(calls, may_share_a_graph);
  if (may_share) wide_windows_left_ = costs::most_fruitless_windows;
  if (streams.size() > 1 && !(may_share && site_.is_calm(patience))) return false;

  std::shared_ptr<Entry> entry = cache_.find(footprint_.key());
  if (entry) examined_in_vain_ = 0;
  const bool has_come_back = entry || sightings_.add(footprint_.key()) >= costs::sightings_to_build;
  if (entry ? is_overdue(*entry) : is_worth_examining(calls, has_come_back)) {
    if (std::shared_ptr<Entry> examined = examine(calls, has_come_back, patience)) {
      cache_.drop_if([&](const Entry& each) { return &each == entry.get(); });
      entry = cache_.add(footprint_.key(), std::move(examined));
    }
  }
  if (!entry || !entry->graph) return false;
  try {
    if (!entry->takes_longer_than(entry->plain_us)) entry->launch(site_, calls, streams, tally_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): launches will meet a fault themselves
  }
  if (!calls.front()->is_issued) return entry->graph.reset(), false;

  if (entry->overlaps)
    tally_.overlapped_launches +=
        std::ranges::count_if(calls, [](const Held* each) { return each->shape != nullptr; });
  if (entry->is_wide) wide_windows_left_ = costs::most_fruitless_windows;
  credit_.earn(static_cast<float>(calls.size() - 1) * costs::chained_launch_us);
  return true;
}

bool Rearrangements::is_worth_examining(Calls calls, bool has_come_back) const {
  const bool is_long_work = std::ranges::count_if(calls, is_long) > 1;
  const bool may_pay_at_once = is_long_work || (calls.size() > costs::longest_chain &&
                                                examined_in_vain_ < costs::most_fruitless_windows);
  if (!has_come_back && !may_pay_at_once) return false;
  // A fused window saves nearly all of the driver's time, and plain launches would be slow to earn its cost.
  const bool may_fuse = std::ranges::any_of(fusions_, [](const Compiled& each) {
    return each.is_loaded || (each.compiling.valid() && is_ready(each.compiling));
  });
  const float saving_us = is_long_work ? costs::first_credit_us
                          : may_fuse   ? costs::driver_launch_us * static_cast<float>(calls.size())
                                       : 0;
  return credit_.allows(saving_us);
}

bool Rearrangements::is_overdue(const Entry& entry) {
  return !entry.awaited.empty() && credit_.allows() &&
         std::ranges::all_of(entry.awaited, [&](const Fusion& fusion) {
           const std::future<std::string>& compiling = compiled(fusion).compiling;
           return !compiling.valid() || is_ready(compiling);
         });
}

Rearrangements::Compiled& Rearrangements::compiled(const Fusion& fusion) {
  const auto known = std::ranges::find(fusions_, fusion, &Compiled::fusion);
  if (known != fusions_.end()) return *known;
  return fusions_.emplace_back(Compiled{fusion, studies_.compile(fusion, cuda::target_of(site_.context))});
}

// False unless all are loaded now.
bool Rearrangements::load(std::span<const Fusion> fusions) {
  bool has_all = true;
  for (const Fusion& fusion : fusions) {
    Compiled& own = compiled(fusion);
    try {
      if (is_ready(own.compiling)) {
        site_.rewriter.add_fusion(fusion, own.compiling.get());
        own.is_loaded = true;
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its chains stay as they are
    }
    has_all = has_all && own.is_loaded;
  }
  return has_all;
}

// Null where that must be tried again.
std::shared_ptr<Rearrangements::Entry> Rearrangements::examine(Calls calls, bool has_come_back,
                                                               Patience patience) {
  if (!site_.is_calm(patience)) return nullptr;
  const Credit::Spending spending(credit_);
  CostModel model{.sms = site_.context.info().sms};
  const Program program = order(footprint_.program(calls), model);
  const bool is_one_stream = footprint_.streams().size() == 1;
  const Estimate estimate = estimate_of(program, model.sms);
  auto entry = std::make_shared<Entry>();
  entry->is_timed = true;
  entry->overlaps = is_one_stream && estimate.gains_by_overlap();
  entry->plain_us =
      costs::short_us + (is_one_stream ? costs::least_gain * estimate.in_turn_us
                                       : costs::driver_launch_us * static_cast<float>(calls.size()));
  if (!entry->overlaps && estimate.is_all_tiny) model.lanes = 1;  // a graph with branches is slower to launch

  const auto has_few_steps = [&](const StoredGraph& graph) {
    return static_cast<float>(graph.steps_in_use()) <=
           costs::most_steps_left * static_cast<float>(calls.size());
  };
  auto placed = std::make_unique<StoredGraph>(program, model, fused);
  const std::vector<Fusion> fusions = placed->program().steps.fusions;
  if (!fusions.empty() && !(has_few_steps(*placed) && load(fusions))) {
    const auto is_compiling = [&](const Fusion& fusion) { return compiled(fusion).compiling.valid(); };
    if (has_few_steps(*placed) && std::ranges::any_of(fusions, is_compiling)) entry->awaited = fusions;
    placed = std::make_unique<StoredGraph>(program, model, unfused);
  }
  if (!has_come_back && entry->awaited.empty()) ++examined_in_vain_;
  if (!entry->overlaps && !has_few_steps(*placed)) return entry;

  // A window that has not come back must pay for its graph at once.
  const float saved_us = entry->overlaps
                             ? estimate.in_turn_us - estimate.abreast_us
                             : (is_one_stream ? costs::chained_launch_us : costs::graph_launch_us) *
                                   static_cast<float>(calls.size());
  if (!has_come_back && saved_us < costs::node_build_us * static_cast<float>(placed->steps_in_use()))
    return nullptr;
  entry->is_wide = entry->overlaps || has_independent_launches(placed->program().steps);
  try {
    entry->build(site_, std::move(placed), tally_);
    examined_in_vain_ = 0;
    if (entry->overlaps) credit_.earn(saved_us);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays without a graph
  }
  return entry;
}

void Rearrangements::forget(calls::Changes changes, void* object) {
  footprint_.forget(changes, object);
  if (changes == calls::Changes::memory) cache_.drop_if([](const Entry& each) { return each.names_memory; });
}

}  // namespace abreast::detail::gate
