#include <fmt/core.h>

#include <algorithm>

#include "explain/cause.hpp"
#include "explain/host_calls.hpp"

namespace abreast::detail::explain {
namespace pageable_copy_cause {
namespace {

std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found = calls_that_are(model, Activity::pageable_copy);
  std::erase_if(found, [&](const Instance& each) { return model.calls[each.call].first_op == none; });
  return found;
}

void remove(const Model& model, Scenario& scenario) {
  const double rate = pinned_bytes_a_us(model);
  scenario.unblock(Activity::pageable_copy);
  for (Index op = model.focus.first; op < model.focus.last; ++op) {
    const auto bytes = static_cast<double>(model.ops[op].recorded->size);
    if (is_large_pageable(model.ops[op])) scenario.lengths[op] = std::min(scenario.lengths[op], bytes / rate);
  }
}

// A direction is left out where it takes little of the time, as the one download of a result does.
std::string words_for_pinning(const Library& library, Us uploading, Us downloading) {
  constexpr double times_less = 5;
  if (times_less * downloading <= uploading || library.pinned_upload == library.pinned_download)
    return std::string(library.pinned_upload);
  if (times_less * uploading <= downloading) return std::string(library.pinned_download);
  return fmt::format("for uploads, {}; for downloads, {}", library.pinned_upload, library.pinned_download);
}

Telling tell(const Case& found) {
  double bytes = 0;
  Us copying = 0;
  Us downloading = 0;
  bool downloads = false;
  for (const Instance& each : found.instances) {
    const Op& copy = found.model.ops[each.op];
    bytes += static_cast<double>(copy.recorded->size);
    copying += copy.duration();
    if (copy.recorded->direction == Operation::Direction::download)
      downloads = true, downloading += copy.duration();
  }
  const std::string pinned = words_for_pinning(found.library(), copying - downloading, downloading);
  const char* grounds = measured_bytes_a_us(found.model) != 0 ? "as others in this trace do"
                        : found.model.gpu.compute_capability != 0
                            ? "as the PCIe of this GPU's generation allows, since the trace shows none"
                            : "as over PCIe 5. PCIe 4 gives about half of that, and PCIe 3 a quarter";
  return {.title = "Copies through unpinned memory block the host",
          .summary = fmt::format(
              "{} of ordinary host memory, {:.1f} MB at {:.1f} GB/s, held the launching thread for {}",
              counted(found.instances.size(), "copy"), bytes / 1e6, bytes / std::max(copying, 1.0) / 1e3,
              found.part_of_span()),
          .fix = pinned.empty() ? "Copy less often, and keep the arrays on the GPU between steps."
                                : fmt::format("Copy through pinned memory: {}. Wait only where the host "
                                              "needs the data, or before it writes there again.",
                                              pinned),
          .with_abreast = "`ab.pinned` and `ab.copy`; `ab.array` stages ordinary memory on several threads.",
          .assumes_independence = downloads,
          .assumption = fmt::format("Pinned copies are taken to run at {:.0f} GB/s, {}.",
                                    pinned_bytes_a_us(found.model) / 1e3, grounds)};
}

}  // namespace
}  // namespace pageable_copy_cause

const Cause pageable_copy{"pageable-copy", Cause::Rank::on_host, pageable_copy_cause::find,
                          pageable_copy_cause::remove, pageable_copy_cause::tell};

}  // namespace abreast::detail::explain
