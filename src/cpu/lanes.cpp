#include "cpu/lanes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "abreast/error.hpp"

namespace abreast::detail::cpu {
namespace {

void run_units(const StoredStep& step, std::uint64_t first, std::uint64_t last) {
  const Work work = step.view().work;
  if (const auto* copy = std::get_if<Copy>(&work)) std::memcpy(copy->to, copy->from, copy->bytes);
  if (const auto* fill = std::get_if<Fill>(&work))
    std::memset(fill->to, static_cast<int>(fill->value), fill->bytes);

  std::uint64_t begin = 0;
  for (const Launch& launch : step.launches()) {
    const std::uint64_t end = begin + launch.grid.count();
    if (first < end && begin < last) {
      static_cast<const CpuKernel&>(*launch.kernel)
          .host.run({launch.grid, launch.block, launch.shared_bytes, launch.arguments.data()},
                    std::max(first, begin) - begin, std::min(last, end) - begin);
    }
    begin = end;
  }
}

}  // namespace

CpuGraph::CpuGraph(const Program& program) {
  std::vector<const Launch*> room;
  for (std::size_t step = 0; step < program.steps.groups.size(); ++step)
    steps.push_back(std::make_shared<StoredStep>(program.step(step, room)));
}

void CpuGraph::update(std::size_t step, const Work& work) {
  Step changed = steps[step]->view();
  changed.work = work;
  steps[step] = std::make_shared<StoredStep>(changed);
}

WorkerLanes::WorkerLanes(std::uint32_t threads) : threads_(threads) {
  workers_.reserve(threads + 1);
  while (workers_.size() < threads) workers_.emplace_back([this] { work(Priority::ordinary); });
  workers_.emplace_back([this] { work(Priority::urgent); });
}

WorkerLanes::~WorkerLanes() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    has_work_.notify_all();
    has_urgent_work_.notify_all();
  }
  for (std::thread& worker : workers_) worker.join();
}

WorkerLanes::SharedJob WorkerLanes::make_job(std::shared_ptr<const StoredStep> step) {
  auto job = std::make_shared<Job>();
  if (!step || std::holds_alternative<Join>(step->view().work)) return job;
  for (const Launch& launch : step->launches()) job->units += launch.grid.count();
  job->units = std::max<std::uint64_t>(job->units, 1);
  job->step = std::move(step);
  return job;
}

void WorkerLanes::order(const SharedJob& earlier, const SharedJob& later) {
  if (earlier->finished) return;
  earlier->dependents.push_back(later);
  ++later->blockers;
}

void WorkerLanes::open(Priority priority) {
  const std::lock_guard lock(mutex_);
  lanes_.emplace_back().priority = priority;
}

std::vector<StepTime> WorkerLanes::keep_times(bool from_now_on) {
  const std::lock_guard lock(mutex_);
  std::vector<StepTime> so_far = std::exchange(kept_times_, std::nullopt).value_or(std::vector<StepTime>());
  if (from_now_on) kept_times_.emplace();
  return so_far;
}

void WorkerLanes::issue(const Step& step) {
  const auto* replay = std::get_if<Replay>(&step.work);
  const SharedJob first = make_job(replay != nullptr ? nullptr : std::make_shared<StoredStep>(step));
  const SharedJob last = replay != nullptr ? make_job(nullptr) : first;
  last->lane = step.at.lane;
  last->timed = step.timed;

  std::unique_lock lock(mutex_);
  throw_if_faulted(lock);
  LaneState& lane = lanes_[step.at.lane];
  first->priority = lane.priority;
  if (kept_times_) first->kept = {step.at};
  if (step.timed && replay != nullptr) last->first = first;
  if (!lane.jobs.empty()) order(lane.jobs.back(), first);
  for (const Mark mark : step.after) {
    const LaneState& other = lanes_[mark.lane];
    if (mark.count > other.reached) order(other.jobs[mark.count - other.reached - 1], first);
  }
  lane.jobs.push_back(last);
  if (replay != nullptr) {
    expand(static_cast<const CpuGraph&>(*replay->graph), first, last);
    unblock(last);
  }
  unblock(first);
}

void WorkerLanes::expand(const CpuGraph& graph, const SharedJob& start, const SharedJob& end) {
  std::vector<std::vector<SharedJob>> by_lane;
  for (std::uint32_t number = 0; const auto& stored : graph.steps) {
    const Step step = stored->view();
    const SharedJob job = make_job(stored);
    job->priority = start->priority;
    if (start->kept) job->kept = {start->kept->at, number++};
    if (step.at.lane >= by_lane.size()) by_lane.resize(step.at.lane + 1);
    std::vector<SharedJob>& lane = by_lane[step.at.lane];
    order(lane.empty() ? start : lane.back(), job);
    for (const Mark mark : step.after) order(by_lane[mark.lane][mark.count - 1], job);
    lane.push_back(job);
    unblock(job);
  }
  for (const auto& lane : by_lane) order(lane.back(), end);
}

void WorkerLanes::unblock(SharedJob job) {
  std::vector<SharedJob> unblocked{std::move(job)};
  while (!unblocked.empty()) {
    const SharedJob next = std::move(unblocked.back());
    unblocked.pop_back();
    if (--next->blockers != 0) continue;
    if (next->ended == next->units) {
      if (next->units == 0) next->start = next->first ? next->first->start : Clock::now();
      finish(*next, unblocked);
    } else {
      runnable_[static_cast<std::size_t>(next->priority)].push_back(next);
      if (next->priority == Priority::urgent) has_urgent_work_.notify_one();
      has_work_.notify_one();
    }
  }
}

void WorkerLanes::finish(Job& job, std::vector<SharedJob>& unblocked) {
  job.finished = true;
  unblocked.insert(unblocked.end(), job.dependents.begin(), job.dependents.end());
  job.dependents.clear();
  if (kept_times_ && job.kept && job.step)
    kept_times_->push_back({job.kept->at, job.kept->graph_step, job.start, Clock::now()});
  if (!job.lane) return;
  LaneState& lane = lanes_[*job.lane];
  lane.jobs.pop_front();
  ++lane.reached;
  if (job.timed)
    lane.samples.push_back({lane.reached, std::chrono::duration<float, std::micro>(time_of(job)).count()});
  progressed_.notify_all();
}

// Waking a worker and waiting for the lock take far longer than a small kernel, and are not its time.
WorkerLanes::Clock::duration WorkerLanes::time_of(const Job& job) const {
  if (job.units == 0) return Clock::now() - job.start;
  return std::max(job.longest_share,
                  job.worked / static_cast<int>(std::min<std::uint64_t>(job.units, threads_)));
}

std::deque<WorkerLanes::SharedJob>* WorkerLanes::most_urgent(Priority least) {
  for (std::size_t priority = runnable_.size(); priority-- > static_cast<std::size_t>(least);) {
    if (!runnable_[priority].empty()) return &runnable_[priority];
  }
  return nullptr;
}

void WorkerLanes::work(Priority least) {
  std::condition_variable& wake = least == Priority::urgent ? has_urgent_work_ : has_work_;
  std::unique_lock lock(mutex_);
  while (true) {
    wake.wait(lock, [&] { return stopping_ || most_urgent(least) != nullptr; });
    if (stopping_) return;

    std::deque<SharedJob>& jobs = *most_urgent(least);
    const SharedJob job = jobs.front();
    const std::uint64_t first = job->started;
    const std::uint64_t last = job->started = std::min(job->units, first + 1 + job->units / (4 * threads_));
    if (first == 0) job->start = Clock::now();
    if (last == job->units) jobs.pop_front();
    if (most_urgent(Priority::ordinary) != nullptr) has_work_.notify_one();

    if (fault_.empty()) {
      std::string error;
      ++busy_;
      lock.unlock();
      const Clock::time_point began = Clock::now();
      try {
        run_units(*job->step, first, last);
      } catch (const std::exception& trap) {
        error = trap.what();
      }
      const Clock::duration share = Clock::now() - began;
      lock.lock();
      job->worked += share;
      job->longest_share = std::max(job->longest_share, share);
      --busy_;
      if (fault_.empty()) fault_ = error;
      if (!fault_.empty()) progressed_.notify_all();
    }
    job->ended += last - first;
    if (job->ended != job->units) continue;
    job->blockers = 1;
    unblock(job);
  }
}

// The runtime frees a dead device's memory, so no kernel may still be running.
void WorkerLanes::throw_if_faulted(std::unique_lock<std::mutex>& lock) {
  if (fault_.empty()) return;
  progressed_.wait(lock, [&] { return busy_ == 0; });
  throw DeviceFault(fmt::format("cpu: {}{}", fault_, fault_.ends_with('.') ? "" : "."));
}

std::uint64_t WorkerLanes::poll(Lane number, std::vector<Sample>& samples) {
  std::unique_lock lock(mutex_);
  throw_if_faulted(lock);
  LaneState& lane = lanes_[number];
  samples.insert(samples.end(), lane.samples.begin(), lane.samples.end());
  lane.samples.clear();
  return lane.reached;
}

void WorkerLanes::wait(Mark mark, Deadline deadline) {
  std::unique_lock lock(mutex_);
  progressed_.wait_until(lock, deadline,
                         [&] { return lanes_[mark.lane].reached >= mark.count || !fault_.empty(); });
  throw_if_faulted(lock);
}

}  // namespace abreast::detail::cpu
