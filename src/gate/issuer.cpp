#include "gate/issuer.hpp"

#include <mutex>

namespace abreast::detail::gate {
namespace {

// Enough for a chain on each of many streams, and few enough that the ring soon gets room back.
constexpr std::size_t most_pending = 4 * costs::widest_window;

bool is_on_one_stream(Calls calls) {
  return std::ranges::all_of(calls, [&](const Held* each) { return each->stream == calls.front()->stream; });
}

bool may_overlap(const Held& call) {
  return call.shape != nullptr && call.kernel()->may_overlap && call.is_narrow();
}

bool is_long_and_narrow(const Held* call) {
  return may_overlap(*call) && call->durations().estimate() >= costs::heavy_us;
}

}  // namespace

void Issuer::issue_some(Asker asker) {
  const std::unique_lock lock(lock_, std::try_to_lock);
  if (!lock) return;
  asker_ = asker;
  const HeldCalls::Place end = held_.end();
  take();
  // What a quiet stream has left must not keep the ring from turning.
  issue((asker != Asker::second_thread && taken_ >= end) || pending_.size() == most_pending ||
        taken_ - held_.released() > costs::held_bytes / 2);
}

void Issuer::issue_all(Asker asker) {
  const HeldCalls::Place end = held_.end();
  if (held_.released() >= end) return;
  const int hurry = asker == Asker::program ? 1 : 0;
  in_a_hurry_ += hurry;
  for (Backoff backoff; held_.released() < end; backoff.pause()) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock || held_.released() >= end) continue;
    asker_ = asker;
    take();
    issue(true);
  }
  in_a_hurry_ -= hurry;
}

std::optional<CUresult> Issuer::download(const Copy& copy, CUstream stream, CUcontext context) {
  std::unique_lock lock(lock_, std::try_to_lock);
  if (!lock || stream != last_stream_ || !graphs_.contains(context)) return std::nullopt;
  const std::shared_ptr<Graphs> graphs = graphs_[context];
  if (!graphs || !graphs->downloads.are_ready()) return std::nullopt;
  lock.unlock();
  return graphs->downloads.download(copy, stream);
}

void Issuer::take() {
  const std::size_t before = pending_.size();
  taken_ = held_.take(pending_, most_pending);
  auto kept = pending_.begin() + static_cast<std::ptrdiff_t>(before);
  for (auto each = kept; each != pending_.end(); ++each) {
    // A launch undoes what PyCUDA has set just before.
    const auto* shape = (*each)->as<BlockShapeCall>();
    const bool is_undone = shape != nullptr && each + 1 != pending_.end() && each[1]->shape != nullptr &&
                           each[1]->shape->handle == shape->function && each[1]->context == (*each)->context;
    is_undone ? tally_.issued_calls += 1 : void(*kept++ = *each);
  }
  pending_.erase(kept, pending_.end());
}

void Issuer::issue(bool leaves_none) {
  const Clock::time_point start = Clock::now();
  if (has_passed_work_.load(std::memory_order_relaxed) && has_passed_work_.exchange(false)) {
    for (const auto& [context, graphs] : graphs_) {
      if (graphs) graphs->site.stir();
    }
  }
  std::size_t wanted = costs::longest_chain;
  for (std::size_t first = 0, taken = 1; first < pending_.size() && taken != 0;) {
    CUcontext context = pending_[first]->context;
    // The thread may have another context, or none, as PyTorch's backward thread does at first.
    const cuda::Context::Current current(driver_, context);
    if (!current.succeeded()) {
      failure_ = current.status();
      pending_[first++]->is_issued = true;
      continue;
    }
    while (first < pending_.size() && pending_[first]->context == context &&
           (taken = issue_from(first, leaves_none)) != 0)
      first += taken;
    const auto graphs = graphs_.find(context);
    if (graphs != graphs_.end() && graphs->second && graphs->second->rearrangements.wants_wide_windows())
      wanted = costs::widest_window;
  }
  tally_.issued_calls += std::erase_if(pending_, [](const Held* each) { return each->is_issued; });
  calls_to_gather_.store(pending_.size() < wanted ? wanted : std::min(2 * pending_.size(), most_pending),
                         std::memory_order_relaxed);
  tally_.driver_ns += static_cast<std::uint64_t>((Clock::now() - start).count());
  held_.release_up_to(pending_.empty() ? nullptr : pending_.front());
}

// Null where there can be none.
Issuer::Graphs* Issuer::graphs_in(CUcontext context) {
  if (has_texture_references_) return nullptr;
  const auto [entry, is_new] = graphs_.try_emplace(context);
  try {
    if (is_new && driver_.cuCtxRecordEvent != nullptr)
      entry->second = std::make_shared<Graphs>(driver_, studies_, credit_, tally_);
  } catch (const Error&) {
    return nullptr;
  }
  return entry->second.get();
}

// Returns how many calls it has dealt with, of which only the last of all may have been left.
std::size_t Issuer::issue_from(std::size_t first, bool leaves_none) {
  Held& call = *pending_[first];
  Graphs* graphs = graphs_in(call.context);
  if (graphs == nullptr) return issue_alone(call), 1;
  if (!call.is_work()) return issue_alone(call), graphs->site.stir(), 1;
  try {
    graphs->site.collect_times();
    if (may_overlap(call) && call.durations().estimate() != unmeasured && !is_long_and_narrow(&call))
      call.kernel()->may_overlap = false;
    if (wants_timing(call, last_stream_)) return issue_timed(call, *graphs), 1;
    if (follows_a_long_kernel(call)) gather_behind(first, *graphs);
  } catch (const std::runtime_error&) {  // there is no event or thread to be had
    call.kernel()->may_overlap = call.kernel()->needs_timing = false;
  }

  const bool is_wide = graphs->rearrangements.wants_wide_windows() || is_long_and_narrow(&call);
  const std::size_t most = is_wide ? costs::widest_window : costs::longest_chain;
  const auto is_whole = [&](Calls run) { return leaves_none || first + run.size() < pending_.size(); };
  Calls window = run_from(first, most);
  if (window.size() == most) {
    window = window.first(length_of_a_window(window));
  } else if (!is_whole(window) && !is_long_and_narrow(&call)) {
    return 0;
  }
  issue_window(window, *graphs);
  if (call.is_issued) return window.size();
  const Calls run = run_from(first, most_pending);
  return issue_by_streams(run, is_whole(run), *graphs);
}

// Work in one context, with no event between. The legacy stream is ordered with the others, so it is apart.
Calls Issuer::run_from(std::size_t first, std::size_t most) const {
  const Calls rest = Calls(pending_).subspan(first);
  const Held& head = *rest.front();
  std::size_t size = 1;
  for (; size < std::min(most, rest.size()); ++size) {
    const Held& call = *rest[size];
    if (!call.is_work() || call.context != head.context ||
        (call.stream == nullptr) != (head.stream == nullptr) || wants_timing(call, rest[size - 1]->stream))
      break;
  }
  return rest.first(size);
}

// An event after a long kernel holds up other streams that share its hardware queue, so one that has a stream
// to itself is left alone.
bool Issuer::wants_timing(const Held& call, CUstream stream_before) const {
  const SeenKernel* kernel = call.kernel();
  if (kernel == nullptr || kernel->is_being_timed) return false;
  return kernel->needs_timing_again ||
         ((kernel->needs_timing || (call.stream == stream_before && may_overlap(call))) &&
          call.durations().estimate() == unmeasured);
}

bool Issuer::follows_a_long_kernel(const Held& call) const {
  return may_overlap(call) && call.stream == last_stream_ &&
         (call.kernel()->is_being_timed || is_long_and_narrow(&call));
}

// Calls that could not start yet lose nothing by waiting here, where they may still be found independent.
void Issuer::gather_behind(std::size_t first, Graphs& graphs) {
  const Held& call = *pending_[first];
  SeenKernel& kernel = *call.kernel();
  const Patience own{costs::patience_behind_a_kernel, &in_a_hurry_};
  const Clock::time_point start = Clock::now();
  const auto may_wait = [&] {
    take();
    return !own.is_over(start) && is_on_one_stream(Calls(pending_).subspan(first)) &&
           pending_.back()->context == call.context;
  };
  const auto nap = [&] {
    if (microseconds_since(start) > costs::heavy_us) graphs.rearrangements.study(kernel);
    if (Clock::now() - start > costs::eager_spin) std::this_thread::sleep_for(costs::shortest_nap);
  };
  while (kernel.may_overlap && driver_.cuStreamQuery(call.stream) == CUDA_ERROR_NOT_READY && may_wait())
    nap();
  graphs.site.collect_times();

  // Its PTX may be waited for as long as a part of what overlapping could save.
  const float most_saved_us = static_cast<float>(pending_.size() - first - 1) * call.durations().estimate();
  while (is_long_and_narrow(&call) && !kernel.study && microseconds_since(start) < most_saved_us / 8 &&
         may_wait())
    nap();
  if (is_long_and_narrow(&call)) graphs.rearrangements.study(kernel);
  const bool has_cost_time = first + 1 < pending_.size() || microseconds_since(start) > costs::short_us;
  if (has_cost_time && ++kernel.fruitless_windows > costs::most_fruitless_windows) kernel.may_overlap = false;
}

Patience Issuer::patience(Clock::duration longest) const {
  const bool is_on_program = asker_ == Asker::program || asker_ == Asker::waiting_program;
  return {is_on_program ? costs::patience_in_a_hurry : longest, &in_a_hurry_};
}

// It leaves a window alone that has several streams, or needs several chains.
void Issuer::issue_window(Calls window, Graphs& graphs) {
  const Patience own = patience(costs::patience_to_build);
  bool is_launched = false;
  try {
    is_launched = graphs.rearrangements.launch(window, own);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): there is no thread to be had
  }
  if (is_launched) {
    if (SeenKernel* kernel = window.front()->kernel()) kernel->fruitless_windows = 0;
  } else if (window.size() >= costs::longest_chain || !is_on_one_stream(window)) {
    return;
  } else if (!graphs.chains.launch(window, false, own)) {
    for (Held* call : window) issue_alone(*call);
  }
  note_issued(window, graphs);
}

// A chain is launched where its first call stands, so no call is overtaken by more than a chain of each
// stream. Else one stream could fill its hardware queue behind a kernel that waits for a call which is still
// held.
std::size_t Issuer::issue_by_streams(Calls run, bool leaves_none, Graphs& graphs) {
  by_stream_.clear();
  for (Held* call : run) by_stream_[call->stream].push_back(call);
  const std::size_t most_left = leaves_none ? 0 : 2 * costs::longest_chain * by_stream_.size();
  bool has_graphs = false;
  for (std::size_t next = 0; next < run.size(); ++next) {
    // Kernels may have been rewritten meanwhile.
    if (!has_graphs && next == costs::launches_between_tries) return next;
    Held& call = *run[next];
    if (!call.is_issued && !call.is_due) {
      const std::vector<Held*>& own = by_stream_[call.stream];
      Calls chain(std::ranges::partition_point(own, &Held::is_issued), own.end());
      if (chain.size() < costs::longest_chain && run.size() - next <= most_left) break;
      if (chain.size() >= costs::longest_chain)
        chain = chain.first(length_of_a_window(chain.first(costs::longest_chain)));
      if (graphs.chains.launch(chain, by_stream_.size() > 1, patience(costs::patience_to_build))) {
        note_issued(chain, graphs);
        has_graphs = true;
      }
      for (Held* each : chain) each->is_due = true;
    }
    if (call.is_issued) continue;
    issue_alone(call);
    note_issued(run.subspan(next, 1), graphs);
  }
  return run.size();
}

void Issuer::note_issued(Calls calls, Graphs& graphs) {
  const auto is_brief = [](const Held* call) {
    const float estimate = call->shape != nullptr ? call->durations().estimate() : 0;
    return (call->shape == nullptr || call->kernel()->ends_by_itself()) && estimate != unmeasured &&
           estimate < costs::heavy_us;
  };
  if (!std::ranges::all_of(calls, is_brief)) graphs.site.stir();
  last_stream_ = calls.back()->stream;
}

void Issuer::issue_timed(Held& call, Graphs& graphs) {
  call.kernel()->needs_timing_again = false;
  graphs.site.time(call.stream, nullptr, call.durations(), call.kernel()->is_being_timed,
                   [&] { issue_alone(call); });
  graphs.site.stir();
  last_stream_ = call.stream;
}

void Issuer::issue_alone(Held& call) {
  CUresult status = CUDA_SUCCESS;
  if (const auto* copy = call.as<CopyCall>()) {
    status = driver_.cuMemcpyAsync(copy->to, copy->from, copy->bytes, call.stream);
  } else if (const auto* fill = call.as<FillCall>()) {
    status = fill->width == 1 ? driver_.cuMemsetD8Async(fill->to, static_cast<unsigned char>(fill->value),
                                                        fill->count, call.stream)
                              : driver_.cuMemsetD32Async(fill->to, fill->value, fill->count, call.stream);
  } else if (const auto* record = call.as<RecordCall>()) {
    status = driver_.cuEventRecord(record->event, call.stream);
  } else if (const auto* wait = call.as<WaitCall>()) {
    status = driver_.cuStreamWaitEvent(call.stream, wait->event, 0);
  } else if (const auto* shape = call.as<BlockShapeCall>()) {
    status = shape->set(shape->function, shape->block[0], shape->block[1], shape->block[2]);
  } else {
    status = launch(call);
  }
  if (status != CUDA_SUCCESS && failure_ == CUDA_SUCCESS) failure_ = status;
  call.is_issued = true;
  credit_.earn(costs::credit_from_launching * costs::driver_launch_us);
}

// The arguments go on in the form that they came in, since the driver checks the two differently.
CUresult Issuer::launch(Held& call) {
  const Shape& shape = *call.shape;
  auto size = static_cast<std::size_t>(shape.buffer_size);
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, call.arguments(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &size, CU_LAUNCH_PARAM_END};
  parameters_.clear();
  if (shape.buffer_size < 0) {
    for (const Parameter& each : shape.kernel->device.description.signature.parameters)
      parameters_.push_back(call.arguments() + each.offset);
  }
  void** const one_by_one = parameters_.empty() ? nullptr : parameters_.data();
  void** const in_a_buffer = shape.buffer_size >= 0 ? extra.data() : nullptr;
  const auto [gx, gy, gz] = call.grid;
  const auto [bx, by, bz] = shape.block;
  if (shape.attributes.empty())
    return driver_.cuLaunchKernel(shape.handle, gx, gy, gz, bx, by, bz, shape.shared_bytes, call.stream,
                                  one_by_one, in_a_buffer);
  const CUlaunchConfig config{gx,
                              gy,
                              gz,
                              bx,
                              by,
                              bz,
                              shape.shared_bytes,
                              call.stream,
                              const_cast<CUlaunchAttribute*>(shape.attributes.data()),
                              static_cast<unsigned>(shape.attributes.size())};
  return driver_.cuLaunchKernelEx(&config, shape.handle, one_by_one, in_a_buffer);
}

void Issuer::forget(calls::Changes changes, void* object) {
  const std::lock_guard lock(lock_);
  if (changes == calls::Changes::texture_reference) has_texture_references_ = true;
  if (changes == calls::Changes::everything) return studies_.drop_all(), graphs_.clear();
  for (const auto& [context, graphs] : graphs_) {
    if (!graphs) continue;
    graphs->rearrangements.forget(changes, object);
    if (changes == calls::Changes::memory) graphs->chains.forget_memory();
  }
}

void Issuer::stop_studies() {
  const std::lock_guard lock(lock_);
  studies_.drop_all();
}

}  // namespace abreast::detail::gate
