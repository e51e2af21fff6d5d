#include "gate/thread_streams.hpp"

#include <algorithm>
#include <memory>

namespace abreast::detail::gate {

ThreadStreams::ThreadStreams(const Driver& driver) : driver_(driver) {
  pthread_key_create(&key_, end_thread);
}

ThreadStreams::~ThreadStreams() {
  if (void* own = pthread_getspecific(key_)) end_thread(own);
  pthread_key_delete(key_);
  for (const StandIn& each : spare_) {
    driver_.cuStreamDestroy(each.stream);
    driver_.cuEventDestroy(each.edge);
  }
}

void ThreadStreams::end_thread(void* own) {
  const std::unique_ptr<OfAThread> ended(static_cast<OfAThread*>(own));
  const std::lock_guard lock(ended->owner->mutex_);
  for (StandIn each : ended->stand_ins) {
    each.is_entered = false;
    ended->owner->spare_.push_back(each);
  }
}

ThreadStreams::StandIn* ThreadStreams::find(bool may_make) {
  auto* own = static_cast<OfAThread*>(pthread_getspecific(key_));
  unsigned long long context = 0;
  if ((own == nullptr && !may_make) || driver_.cuCtxGetId(nullptr, &context) != CUDA_SUCCESS) return nullptr;
  if (own == nullptr) pthread_setspecific(key_, own = new OfAThread{this});
  const auto found = std::ranges::find(own->stand_ins, context, &StandIn::context);
  if (found != own->stand_ins.end()) return &*found;
  if (!may_make) return nullptr;

  has_any_ = true;
  const std::lock_guard lock(mutex_);
  StandIn made{context};
  if (const auto spare = std::ranges::find(spare_, context, &StandIn::context); spare != spare_.end()) {
    made = *spare;
    spare_.erase(spare);
  } else if (driver_.cuEventCreate(&made.edge, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS ||
             driver_.cuStreamCreate(&made.stream, CU_STREAM_DEFAULT) != CUDA_SUCCESS) {
    made.stream = nullptr;
  }
  return &own->stand_ins.emplace_back(made);
}

CUstream ThreadStreams::enter() {
  StandIn* own = find(true);
  if (own == nullptr || own->stream == nullptr) return nullptr;
  own->is_entered =
      own->is_entered || (driver_.cuEventRecord(own->edge, CU_STREAM_PER_THREAD) == CUDA_SUCCESS &&
                          driver_.cuStreamWaitEvent(own->stream, own->edge, 0) == CUDA_SUCCESS);
  return own->is_entered ? own->stream : nullptr;
}

// Only a fault can make these fail, and the program's call will report it.
void ThreadStreams::leave_own() {
  StandIn* own = find(false);
  if (own == nullptr || !own->is_entered) return;
  own->is_entered = false;
  driver_.cuEventRecord(own->edge, own->stream);
  driver_.cuStreamWaitEvent(CU_STREAM_PER_THREAD, own->edge, 0);
}

}  // namespace abreast::detail::gate
