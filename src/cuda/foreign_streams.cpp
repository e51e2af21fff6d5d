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

void ForeignStreams::follow(CUstream lane, CUstream stream) {
  const std::lock_guard lock(mutex_);
  if (const auto capture = captures_.find(stream); capture != captures_.end())
    return wait(lane, capture->second.before.get());
  context_.check(context_.driver.cuEventRecord(link_.get(), stream), "following another library's stream");
  wait(lane, link_.get());
}

void ForeignStreams::hold_back(CUstream stream, const std::shared_ptr<CUevent_st>& event) {
  const std::lock_guard lock(mutex_);
  const auto capture = captures_.find(stream);
  capture != captures_.end() ? capture->second.owed.push_back(event) : wait(stream, event.get());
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
