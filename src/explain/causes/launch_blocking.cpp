#include <fmt/core.h>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace launch_blocking_cause {
namespace {

std::vector<Instance> find(const Model& model) { return calls_that_are(model, Activity::blocked_launch); }

void remove(const Model&, Scenario& scenario) { scenario.unblock(Activity::blocked_launch); }

Telling tell(const Case& found) {
  return {
      .title = "Every launch waits for its kernel",
      .summary = fmt::format(
          "{} on {} returned only when the kernel had ended, and held the launching thread for {}",
          counted(found.instances.size(), "launch"), counted(found.streams(), "stream"),
          found.part_of_span()),
      .fix = "Unset CUDA_LAUNCH_BLOCKING, and run outside any debugger or sanitizer that serialises kernels.",
      .with_abreast = "The same; `ABREAST_SERIAL=1` finds a faulting kernel when you need to."};
}

}  // namespace
}  // namespace launch_blocking_cause

const Cause launch_blocking{"launch-blocking", Cause::Rank::on_host, launch_blocking_cause::find,
                            launch_blocking_cause::remove, launch_blocking_cause::tell};

}  // namespace abreast::detail::explain
