#include "cuda/foreign_streams.hpp"

namespace abreast::detail::cuda {

ForeignStreams::ForeignStreams(const Context& context) : context_(context) {
  const Context::Current current(context);
  link_ = make_event(context);
}

void ForeignStreams::wait(CUstream stream, CUevent event) const {
  context_.check(context_.driver.cuStreamWaitEvent(stream, event, 0),
                 "ordering a lane with another library's stream");
}

// The legacy stream counts as captured while any blocking stream is.
bool ForeignStreams::is_capturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = context_.driver.cuStreamIsCapturing(stream, &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
  return result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool ForeignStreams::is_captured_elsewhere(CUstream stream) {
  if (!is_capturing(stream)) return false;
  const std::lock_guard lock(mutex_);
  return !captures_.contains(stream) && is_capturing(stream);
}

// Calls `work` with the stream's context current, and an event of that context. Each context has a legacy
// stream, and a null handle does not say which is meant.
template <class Work>
void ForeignStreams::in_contexts_of(CUstream stream, const Work& work) {
  const auto checked = [&](CUevent link) {
    if (!is_capturing(stream)) return work(link);
    throw StateError(
        "it uses memory whose stream another library began to capture into a CUDA graph after it was "
        "submitted, or from another thread. End a concurrent scope before a capture begins.");
  };
  const Context* primary = context_.primary_beside();
  CUcontext owner = nullptr;
  if (primary != nullptr && stream != nullptr)
    context_.check(context_.driver.cuStreamGetCtx(stream, &owner), "finding a stream's context");
  if (primary == nullptr || owner != primary->handle()) checked(link_.get());
  if (primary == nullptr || (stream != nullptr && owner != primary->handle())) return;
  const Context::Current current(*primary);
  if (!primary_link_) primary_link_ = make_event(*primary);
  checked(primary_link_.get());
}

void ForeignStreams::follow(CUstream lane, CUstream stream) {
  const std::lock_guard lock(mutex_);
  if (const auto capture = captures_.find(stream); capture != captures_.end())
    return wait(lane, capture->second.before.get());
  in_contexts_of(stream, [&](CUevent link) {
    context_.check(context_.driver.cuEventRecord(link, stream), "following another library's stream");
    wait(lane, link);
  });
}

void ForeignStreams::hold_back(CUstream stream, const std::shared_ptr<CUevent_st>& event) {
  const std::lock_guard lock(mutex_);
  if (const auto capture = captures_.find(stream); capture != captures_.end())
    return capture->second.owed.push_back(event);
  in_contexts_of(stream, [&](CUevent) { wait(stream, event.get()); });
}

void ForeignStreams::hold_back(CUstream stream, CUstream lane) {
  const std::shared_ptr<CUevent_st> event = make_event(context_);
  context_.check(context_.driver.cuEventRecord(event.get(), lane), "marking a lent stream");
  hold_back(stream, event);
}

void ForeignStreams::begin_capture(CUstream stream) {
  Capture capture{make_event(context_)};
  const std::lock_guard lock(mutex_);
  if (captures_.contains(stream))
    throw StateError("This stream is being captured already. Give each thread or task a stream of its own.");
  context_.check(context_.driver.cuEventRecord(capture.before.get(), stream), "marking a stream to capture");
  // Relaxed, so that other threads may go on using CUDA, and may end it.
  context_.check(context_.driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED),
                 "starting to capture a launch");
  captures_.emplace(stream, std::move(capture));
}

OwnedGraph ForeignStreams::end_capture(CUstream stream) {
  const std::lock_guard lock(mutex_);
  const auto capture = captures_.extract(stream);
  CUgraph graph = nullptr;
  const CUresult status = context_.driver.cuStreamEndCapture(stream, &graph);
  OwnedGraph owned(graph, {&context_});
  for (const auto& event : capture.mapped().owed) wait(stream, event.get());
  if (status != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) context_.check(status, "capturing a launch");
  return owned;
}

}  // namespace abreast::detail::cuda
