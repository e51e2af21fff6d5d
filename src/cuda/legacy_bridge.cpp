#include "cuda/legacy_bridge.hpp"

#include <exception>

namespace abreast::detail::cuda {

void LegacyBridge::call(const std::function<void(CUstream)>& queue, CUstream lane) {
  {
    const std::lock_guard lock(mutex_);
    // Not before they are needed: each blocking stream makes the legacy one's launches a little slower.
    if (!link_) link_ = make_event(context_);
    if (!into_legacy_) into_legacy_ = make_stream(context_, CU_STREAM_DEFAULT);
    if (!out_of_legacy_) out_of_legacy_ = make_stream(context_, CU_STREAM_DEFAULT);
    link(into_legacy_.get(), lane);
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

void LegacyBridge::link(CUstream later, CUstream earlier) {
  constexpr std::string_view doing = "ordering a task with the default stream";
  context_.check(context_.driver.cuEventRecord(link_.get(), earlier), doing);
  context_.check(context_.driver.cuStreamWaitEvent(later, link_.get(), 0), doing);
}

}  // namespace abreast::detail::cuda
