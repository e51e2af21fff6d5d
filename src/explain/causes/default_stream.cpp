#include <fmt/core.h>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace default_stream_cause {
namespace {

std::vector<Instance> find(const Model& model) { return delays_from(model, Tie::default_stream); }

void remove(const Model&, Scenario& scenario) {
  scenario.limit_ops(Tie::default_stream, [](const Op&) { return Scenario::no_wait; });
}

Telling tell(const Case& found) {
  const bool is_stated = found.model.stream_of(found.model.ops[found.instances.front().op]).kind !=
                         trace::StreamFacts::Kind::unstated;
  return {.title = "The default stream fences the others",
          .summary = fmt::format("{} on {} took turns with the legacy default stream, which waits for all "
                                 "blocking streams and holds them all back; work was waiting for {}",
                                 counted(found.instances.size(), "operation"),
                                 counted(found.streams(), "stream"), found.part_of_span()),
          .fix = "Give that work a stream of its own, and make those that need its results wait for it." +
                 if_it_has(found.library().unfenced_streams, " Streams from {} are not fenced."),
          .with_abreast = "Launch through `ab.kernel`, whose lanes are non-blocking.",
          .assumes_independence = true,
          .assumption = is_stated
                            ? ""
                            : "The trace has no stream flags, so the default stream is taken to be number 7, "
                              "and fences were inferred from timing. Nsight Systems records the flags."};
}

}  // namespace
}  // namespace default_stream_cause

const Cause default_stream{"default-stream", Cause::Rank::on_gpu, default_stream_cause::find,
                           default_stream_cause::remove, default_stream_cause::tell};

}  // namespace abreast::detail::explain
