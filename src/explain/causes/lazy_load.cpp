#include <fmt/core.h>

#include <algorithm>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace lazy_load_cause {
namespace {

constexpr Us longest_usual_delay = 100;

std::vector<Instance> find(const Model& model) { return calls_that_are(model, Activity::loading); }

void remove(const Model&, Scenario& scenario) { scenario.unblock(Activity::loading); }

Telling tell(const Case& found) {
  const Model& model = found.model;
  const auto waited = std::ranges::count_if(
      found.instances, [&](const Instance& each) { return model.calls[each.call].waited != none; });
  // The call may return at once, and the GPU does the waiting.
  const auto held = std::ranges::count_if(model.ops, [&](const Op& op) {
    return op.why == Tie::launch && op.call != none && model.calls[op.call].activity == Activity::loading &&
           op.start() > model.calls[op.call].end + longest_usual_delay;
  });
  const bool is_stated = model.trace->format == trace::Trace::Format::abreast ||
                         std::ranges::any_of(model.trace->overheads, [](const trace::Overhead& each) {
                           return each.kind == trace::Overhead::Kind::loading;
                         });
  return {
      .title = "A kernel's first launch loads its code",
      .summary = fmt::format("{} that loaded code held the launching thread for {}{}{}",
                             counted(found.instances.size(), "call"), found.part_of_span(),
                             waited != 0 ? fmt::format("; {} of them waited for running work", waited) : "",
                             held != 0 ? fmt::format("; {} then started only when the running ones had ended",
                                                     counted(static_cast<std::size_t>(held), "new kernel"))
                                       : ""),
      .fix = fmt::format("Launch each kernel once before the part that matters{}. If the program runs for "
                         "long, this is paid only once.",
                         model.is_amd() ? "" : ", or set CUDA_MODULE_LOADING=EAGER"),
      .with_abreast = "`ab.kernel` loads a kernel when it is made.",
      .assumption = is_stated ? ""
                              : "The trace has no records of loading, so a kernel's first launch counts as "
                                "one where it took over 300 µs."};
}

}  // namespace
}  // namespace lazy_load_cause

const Cause lazy_load{"lazy-load", Cause::Rank::on_host, lazy_load_cause::find, lazy_load_cause::remove,
                      lazy_load_cause::tell};

}  // namespace abreast::detail::explain
