#include "cuda/shares.hpp"

#include <fmt/core.h>

namespace abreast::detail::cuda {

Shares::Shares(const Context& context) : context_(context) {
  const Context::Current current(context);
  int lowest = 0;
  context.check(context.driver.cuCtxGetStreamPriorityRange(&lowest, &highest_priority_),
                "reading the range of priorities");
}

Split Shares::split(std::uint32_t sms, bool keeps_clusters) {
  const Driver& driver = context_.driver;
  if (driver.cuGreenCtxStreamCreate == nullptr)
    throw DeviceError("splitting the SMs needs driver 555 or later.");
  if (context_.is_private()) {
    throw DeviceError(
        "a private context cannot split its SMs. With PyCUDA, import pycuda.autoprimaryctx in place of "
        "pycuda.autoinit.");
  }
  const std::lock_guard lock(splitting_);
  if (const auto known = splits_.find({sms, keeps_clusters}); known != splits_.end()) return known->second;

  const Context::Current current(context_);
  CUdevResource all{};
  CUdevResource first{};
  CUdevResource rest{};
  context_.check(driver.cuDeviceGetDevResource(context_.device(), &all, CU_DEV_RESOURCE_TYPE_SM),
                 "listing its SMs");
  const unsigned flags = keeps_clusters ? 0 : CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
  unsigned groups = 1;
  context_.check(driver.cuDevSmResourceSplitByCount(&first, &groups, &all, &rest, flags, sms),
                 "splitting its SMs");
  if (groups == 0 || rest.type != CU_DEV_RESOURCE_TYPE_SM || rest.sm.smCount == 0) {
    throw ArgumentError(
        fmt::format("{} rounds {} SMs up to all {}, which leaves none for other work. Ask for fewer.",
                    context_.info().id, sms, all.sm.smCount));
  }
  const Split made{add(first), add(rest), first.sm.smCount, rest.sm.smCount};
  return splits_[{sms, keeps_clusters}] = made;
}

Share Shares::add(CUdevResource sms) {
  const Driver& driver = context_.driver;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  context_.check(driver.cuDevResourceGenerateDesc(&description, &sms, 1), "splitting its SMs");
  context_.check(driver.cuGreenCtxCreate(&green, description, context_.device(), CU_GREEN_CTX_DEFAULT_STREAM),
                 "splitting its SMs");
  decltype(Green::owned) owned(green, {&context_});
  CUcontext converted = nullptr;
  context_.check(driver.cuCtxFromGreenCtx(&converted, green), "splitting its SMs");

  const std::lock_guard lock(mutex_);
  Green& added = greens_.emplace_back();
  added.owned = std::move(owned);
  added.context = converted;
  return static_cast<Share>(greens_.size());
}

Shares::Green& Shares::at(Share share) {
  const std::lock_guard lock(mutex_);
  return greens_[share - 1];
}

OwnedStream Shares::make_stream(LaneKind kind) {
  if (kind == LaneKind{}) return cuda::make_stream(context_);
  // Higher priorities are lower numbers, from 0 down.
  const int priority = kind.priority == Priority::ordinary ? 0
                       : kind.priority == Priority::urgent ? highest_priority_
                                                           : highest_priority_ / 2;
  const Driver& driver = context_.driver;
  CUstream stream = nullptr;
  context_.check(kind.share == 0
                     ? driver.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority)
                     : driver.cuGreenCtxStreamCreate(&stream, at(kind.share).owned.get(),
                                                     CU_STREAM_NON_BLOCKING, priority),
                 "creating a stream");
  return {stream, {&context_}};
}

Shares::Current::Current(Shares& shares, Share share) : driver_(shares.context_.driver) {
  if (share == 0) return;
  Green& green = shares.at(share);
  turn_ = std::unique_lock(green.turn);
  shares.context_.check(driver_.cuCtxPushCurrent(green.context), "making a share of the SMs current");
}

Shares::Current::~Current() {
  CUcontext popped = nullptr;
  if (turn_) driver_.cuCtxPopCurrent(&popped);
}

}  // namespace abreast::detail::cuda
