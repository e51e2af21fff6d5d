#include "cuda/legacy_bridge.hpp"

#include <exception>

namespace abreast::detail::cuda {
namespace {

constexpr std::string_view bridging = "ordering a task with the default stream";

}  // namespace

void LegacyBridge::call(const std::function<void(CUstream)>& queue, CUstream lane) {
  {
    const std::lock_guard lock(mutex_);
    // Not before they are needed: each blocking stream makes the legacy one's launches a little slower.
    if (!link_) link_ = make_event(context_);
    if (!into_legacy_) into_legacy_ = make_stream(context_, CU_STREAM_DEFAULT);
    if (!out_of_legacy_) out_of_legacy_ = make_stream(context_, CU_STREAM_DEFAULT);
    link(into_legacy_.get(), lane);
    if (others_ == BlockingStreams::none) {
      if (!inputs_) inputs_ = make_event(context_);
      context_.check(context_.driver.cuEventRecord(inputs_.get(), into_legacy_.get()), bridging);
    }
  }
  std::exception_ptr error;
  try {
    queue(lane);
  } catch (...) {
    error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  link(lane, out_of_legacy_.get());
  if (error) std::rethrow_exception(error);
}

bool LegacyBridge::follow_around(CUstream lane) {
  if (others_ != BlockingStreams::none) return false;
  const std::lock_guard lock(mutex_);
  if (!inputs_ || context_.driver.cuEventQuery(inputs_.get()) != CUDA_ERROR_NOT_READY) return false;
  link(lane, out_of_legacy_.get());
  return true;
}

void LegacyBridge::link(CUstream later, CUstream earlier) {
  context_.check(context_.driver.cuEventRecord(link_.get(), earlier), bridging);
  context_.check(context_.driver.cuStreamWaitEvent(later, link_.get(), 0), bridging);
}

}  // namespace abreast::detail::cuda
