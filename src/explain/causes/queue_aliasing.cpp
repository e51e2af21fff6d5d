#include <fmt/core.h>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace queue_aliasing_cause {
namespace {

std::vector<Instance> find(const Model& model) { return delays_from(model, Tie::queue); }

void remove(const Model&, Scenario& scenario) {
  scenario.limit_ops(Tie::queue, [](const Op&) { return Scenario::no_wait; });
}

Telling tell(const Case& found) {
  return {
      .title = "Streams share a hardware queue",
      .summary = fmt::format(
          "{} on {} were ready, with room on the SMs, but stood behind another stream's waiting work for {}",
          counted(found.instances.size(), "operation"), counted(found.streams(), "stream"),
          found.part_of_span()),
      .fix =
          "Launch breadth-first: every stream's first kernel, then every stream's second. Or set "
          "CUDA_DEVICE_MAX_CONNECTIONS=32 before CUDA starts; there are 8 queues by default.",
      .with_abreast = "`with ab.concurrent():` issues launches through `ab.kernel` breadth-first.",
      .assumption = "The trace does not name hardware queues, so sharing was inferred from timing."};
}

}  // namespace
}  // namespace queue_aliasing_cause

const Cause queue_aliasing{"queue-aliasing", Cause::Rank::on_gpu, queue_aliasing_cause::find,
                           queue_aliasing_cause::remove, queue_aliasing_cause::tell};

}  // namespace abreast::detail::explain
