#include "front/plan_state.hpp"

#include <algorithm>
#include <utility>

#include "front/joining.hpp"

namespace abreast::detail {

PlanState::PlanState(Recording recording, bool tunes) : recording_(std::move(recording)), tunes_(tunes) {
  if (core().engine().settings.serial) return;
  const Layout layout = layout_for(std::make_shared<const Bindings>(recording_.params), usual_choice(false));
  if (!needs_timing(*layout)) build_graphs(*layout);
}

TaskId PlanState::run() {
  const Scope& scope = this_thread_scope();
  if (scope.recording != nullptr) {
    scope.recording->append(recording_, scope.urgent);
    return 0;
  }
  for (const FrozenParam& frozen : recording_.frozen) frozen.check();
  const Failures::Count before = failures();
  const auto bindings = std::make_shared<const Bindings>(recording_.params);
  if (const auto capture = find_capture(core(), aliasing_.streams())) {
    std::vector<Request> requests;
    requests.reserve(recording_.tasks.size());
    while (requests.size() < recording_.tasks.size())
      requests.push_back(recording_.request(requests.size(), bindings));
    if (!recording_.params.empty()) {
      scope.warn(
          "This plan joins another library's graph with its Params' present values, and that graph's replays "
          "will not see later ones. Keep what changes in an array on the device, and change it in place.");
    }
    join(core(), *capture, requests);
    return 0;
  }
  // A graph is skipped as a whole, so while an error is pending the tasks go singly.
  if (before.any_pending || core().engine().settings.serial) return run_task_by_task(bindings);

  // Without its last trial's time, a loop of runs would be queued before tuning had begun.
  use_timings(tunes_ && scope.running == nullptr && !scope.urgent);
  const LayoutChoice usual = usual_choice(scope.urgent);
  Lock lock(mutex_, std::try_to_lock);
  if (!lock) {
    scope.will_block();  // another thread may be splitting the SMs
    lock.lock();
  }
  // A graph cannot be timed kernel by kernel, so a plan that had to guess runs once on lanes.
  if (timing_ == Timing::not_started && tunings_.empty() && needs_timing(*layout_for(bindings, usual))) {
    failures_before_timing_ = before.so_far;
    return run_to_time(bindings, lock);
  }

  PlanTuning* const tuning = tuning_for(bindings, usual);
  if (tuning == nullptr) return run_layout(*layout_for(bindings, usual), bindings, nullptr, lock);
  if (!tuning->settled()) scope.will_block();
  const PlanTuning::Pick pick = tuning->pick(laying_out(bindings, usual));
  if (!pick.is_trial) return run_layout(*pick.layout, bindings, nullptr, lock);
  failures_before_timing_ = before.so_far;
  try {
    const TaskId whole = run_layout(*pick.layout, bindings, tuning, lock);
    lock.lock();
    tuning->started(whole);
    return whole;
  } catch (...) {
    if (!lock) lock.lock();
    tuning->cancel_trial();
    throw;
  }
}

std::optional<LoopState> PlanState::loop(std::uint32_t turns, const View& array, Flag until) {
  const Scope& scope = this_thread_scope();
  const bool is_elsewhere = &array.storage->core != &core();
  if (!core().info().is_gpu || is_elsewhere || tunes_ || core().engine().settings.serial ||
      failures().any_pending)
    return std::nullopt;
  use_timings(false);
  const auto bindings = std::make_shared<const Bindings>(recording_.params);
  const LayoutChoice usual = usual_choice(scope.urgent);
  scope.will_block();
  Lock lock(mutex_);
  const Layout layout = layout_for(bindings, usual);
  const Segment& whole = layout->segments.front();
  if (layout->segments.size() != 1 || !whole.graph || (timing_ != Timing::used && needs_timing(*layout)))
    return std::nullopt;

  Request request = whole.request(recording_, bindings, shared_from_this(), nullptr);
  request.priority = whole.priority;
  if (!loop_ || !loop_->suits(request, until))
    loop_ = std::make_shared<PlanLoop>(core(), request,
                                       std::make_shared<PlanLayout>(recording_, bindings, usual), until);
  const std::shared_ptr<PlanLoop> current = loop_;
  lock.unlock();
  return PlanLoop::run(current, std::move(request), turns, array);
}

// A step that hides an exchange is short, and the pause between two graphs is much of what is left.
std::shared_ptr<PlanState> PlanState::unrolled(std::size_t times) {
  const auto is_collective = [](const RecordedTask& task) { return is<CollectiveCall>(task.call); };
  const auto has_a_body = [](const RecordedTask& task) { return is<BodyCall, ResultCall>(task.call); };
  if (times * recording_.tasks.size() > costs::most_unrolled_tasks || tunes_ ||
      std::ranges::none_of(recording_.tasks, is_collective) ||
      std::ranges::any_of(recording_.tasks, has_a_body))
    return nullptr;
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock) return nullptr;
  const auto [found, is_new] = unrolled_.try_emplace(times);
  if (is_new || found->second) return found->second;
  Recording several;
  for (std::size_t turn = 0; turn < times; ++turn) several.append(recording_, false);
  return found->second = std::make_shared<PlanState>(std::move(several), false);
}

TaskId PlanState::run_to_time(const SharedBindings& bindings, Lock& lock) {
  timing_ = Timing::running;
  timing_run_ = 0;
  lock.unlock();
  try {
    const TaskId whole = run_task_by_task(bindings);
    lock.lock();
    return timing_run_ = whole;
  } catch (...) {
    lock.lock();
    timing_ = Timing::not_started;
    throw;
  }
}

// Lets go of the lock.
TaskId PlanState::run_layout(const PlanLayout& layout, const SharedBindings& bindings, PlanTuning* trial,
                             Lock& lock) {
  build_graphs(layout);
  boost::container::small_vector<Request, 1> requests;
  for (const Segment& segment : layout.segments) {
    requests.push_back(segment.graph ? segment.request(recording_, bindings, shared_from_this(),
                                                       trial != nullptr ? trial->add_stopwatch() : nullptr)
                                     : task_request(segment.task, bindings));
    requests.back().priority = segment.priority;
  }
  lock.unlock();
  return submit_together(core(), {requests.data(), requests.size()}, false);
}

TaskId PlanState::run_task_by_task(const SharedBindings& bindings) const {
  std::vector<Request> requests;
  requests.reserve(recording_.tasks.size());
  for (std::uint32_t task = 0; task < recording_.tasks.size(); ++task)
    requests.push_back(task_request(task, bindings));
  return submit_together(core(), requests, true);
}

Request PlanState::task_request(std::uint32_t task, const SharedBindings& bindings) const {
  Request request = recording_.request(task, bindings);
  if (request.leads) request.priority = Priority::urgent;
  if (function_of(request.operation) != nullptr) request.accesses.push_back(take_turn(first_turn_ + task));
  return request;
}

LayoutChoice PlanState::usual_choice(bool urgent) const {
  return {{core().engine().settings.batching}, core().reserved(), urgent};
}

Failures::Count PlanState::failures() const {
  const Lock lock = core().engine().enter();
  return core().engine().graph.failures.count();
}

bool PlanState::needs_timing(const PlanLayout& layout) const {
  return layout.guessed || (tunes_ && layout.has_untimed);
}

PlanState::Layout PlanState::layout_for(const SharedBindings& bindings, const LayoutChoice& choice) {
  GraphKey key = aliasing_.key(*bindings);
  key.insert(key.end(), {static_cast<std::uint64_t>(choice.schedule.batching), choice.schedule.first_sms,
                         choice.reserved.first, choice.urgent});
  if (Layout found = layouts_.find(key)) return found;
  return layouts_.add(key, std::make_shared<PlanLayout>(recording_, bindings, choice));
}

void PlanState::build_graphs(const PlanLayout& layout) const {
  for (const Segment& segment : layout.segments) {
    if (segment.graph) core().naming_faults([&] { segment.graph->build(core().device()); });
  }
}

PlanTuning::LayOut PlanState::laying_out(const SharedBindings& bindings, const LayoutChoice& usual) {
  return [&](Schedule schedule) { return layout_for(bindings, {schedule, usual.reserved, usual.urgent}); };
}

// Null unless the plan tunes and knows its kernels' durations.
PlanTuning* PlanState::tuning_for(const SharedBindings& bindings, const LayoutChoice& usual) {
  if (!tunes_ || timing_ == Timing::running) return nullptr;
  const auto found = std::ranges::find(tunings_, usual, &PlanTuning::usual);
  return found != tunings_.end() ? &*found
                                 : &tunings_.emplace_back(core(), usual, laying_out(bindings, usual));
}

std::string PlanState::describe() {
  const LayoutChoice usual = usual_choice(false);
  use_timings(false);
  const auto bindings = std::make_shared<const Bindings>(recording_.params);
  const std::lock_guard lock(mutex_);
  const auto layout = layout_for(bindings, usual);
  if (timing_ != Timing::used && tunings_.empty() && needs_timing(*layout)) {
    return layout->describe() +
           (tunes_ ? "Its first run will time the kernels, and the next will try schedules.\n"
                   : "Its first run will time the kernels, and the batches may then change.\n");
  }
  // What it did under other conditions says more than that it has not run under these.
  const bool ran_otherwise =
      !tunings_.empty() && std::ranges::count(tunings_, usual, &PlanTuning::usual) == 0;
  const PlanTuning* tuning = ran_otherwise ? &tunings_.back() : tuning_for(bindings, usual);
  if (tuning == nullptr) return layout->describe();
  return laying_out(bindings, tuning->usual())(tuning->best())->describe() + tuning->describe();
}

void PlanState::use_timings(bool waits) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  const auto has_ended = [&](const auto& current_run) {
    const TaskId run = current_run();
    if (run == 0) return false;
    lock.unlock();
    if (waits) core().engine().waits.wait_on_device(run);
    const bool finished = core().engine().waits.has_finished(run);
    lock.lock();
    return finished && run == current_run();
  };
  // A failure may have skipped the work that was to be timed, and then the next run does it again.
  const auto may_be_skipped = [&] { return failures().so_far != failures_before_timing_; };
  if (has_ended([&] { return timing_ == Timing::running ? timing_run_ : 0; })) {
    timing_ = may_be_skipped() ? Timing::not_started : Timing::used;
    layouts_.clear();
  }
  for (PlanTuning& tuning : tunings_) {
    if (!has_ended([&] { return tuning.trial_run(); })) continue;
    may_be_skipped() ? tuning.cancel_trial() : tuning.finish_trial();
  }
}

}  // namespace abreast::detail
