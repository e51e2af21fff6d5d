#include "explain/notes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "explain/analysis.hpp"
#include "explain/figures.hpp"
#include "explain/reasons.hpp"

namespace abreast::detail::explain {
namespace {

bool is_nsight(const trace::Trace& trace) { return trace.format == trace::Trace::Format::nsight; }

std::span<const Op> in_focus(const Model& model) {
  return std::span(model.ops).subspan(model.focus.first, model.focus.size());
}

void note_missing_calls(const Model& model, std::vector<std::string>& notes) {
  const auto unlaunched = static_cast<std::size_t>(std::ranges::count(in_focus(model), none, &Op::call));
  if (unlaunched == model.focus.size()) {
    notes.emplace_back(is_nsight(*model.trace)
                           ? "The trace has no launch calls, so causes on the host cannot be seen. Record "
                             "with `nsys profile --trace=cuda`, and export all tables."
                           : "The trace has no launch calls, so causes on the host cannot be seen. Keep its "
                             "cuda_runtime and cuda_driver events.");
    return;
  }
  if (unlaunched > model.focus.size() / 100)
    notes.push_back(
        fmt::format("On {}, {} had no launch call in the trace. The gaps before them are kept as they were.",
                    label_of(model), counted(unlaunched, "operation")));
  const auto only_launches = [](const HostCall& call) { return call.first_op != none; };
  if (model.calls.size() > 100 && std::ranges::all_of(model.calls, only_launches))
    notes.emplace_back(
        "The trace has no calls but launches. If it was thinned out, a wait for the GPU looks like the CPU's "
        "work, and a wait for an event goes unexplained.");
}

void note_missing_sizes(const Model& model, std::vector<std::string>& notes) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(in_focus(model), holds); };
  if (any([](const Op& op) { return op.is_kernel() && op.fill == 0; })) {
    notes.emplace_back(
        model.gpu.sms == 0
            ? "The trace does not describe the GPU, so each kernel is taken to fill it, and gpu-full, "
              "same-stream and starved cannot be seen. Keep the file's device properties (TARGET_INFO_GPU in "
              "an export)."
            : "Some kernels have no grid sizes, so they are taken to fill the GPU, and gpu-full, same-stream "
              "and starved cannot be seen in them. On AMD GPUs, a newer PyTorch records the sizes.");
  } else if (model.gpu.threads_per_sm == 0 && any([](const Op& op) { return op.is_kernel(); })) {
    notes.push_back(
        fmt::format("The trace does not describe the GPU. Its kernels' figures give {} SMs, each taken to "
                    "hold 2,048 threads and 65,536 registers.",
                    model.gpu.sms));
  }
  if (any([](const Op& op) {
        return op.is_transfer() && op.recorded->host_memory == Operation::HostMemory::unstated;
      }))
    notes.emplace_back(
        "The trace does not say whether some copies' host memory was pinned, so pageable-copy cannot be seen "
        "in them.");
  if (any([](const Op& op) { return op.recorded->kind == Operation::Kind::graph; }))
    notes.emplace_back(
        "Each CUDA graph was recorded as one operation, and is not counted as kernels. Record with "
        "`--cuda-graph-trace=node` to see inside.");
}

void note_communication(const Model& model, std::vector<std::string>& notes) {
  const Us exposed = exposed_communication(model, model.focus);
  const Us span = model.span(model.focus);
  if (exposed < span / 20) return;
  notes.push_back(
      fmt::format("On {}, NCCL kernels ran with no other kernel beside them for {} ({} of the span). That "
                  "includes waiting for other ranks, and each gain here leaves it as it was.",
                  label_of(model), time_text(exposed), percent(exposed, span)));
}

void note_profiler(const Model& model, std::vector<std::string>& notes) {
  const Us first = model.ops[model.focus.first].start();
  const Us span = model.span(model.focus);
  Union own;
  for (const trace::Overhead& each : model.trace->overheads) {
    if (each.kind == trace::Overhead::Kind::profiler)
      own.add(std::max(us(each.start), first), std::min(us(each.end), first + span));
  }
  if (own.length > span / 20)
    notes.push_back(fmt::format("The profiler's own work took {} of the span, and counts as the CPU's.",
                                percent(own.length, span)));
  const auto has_stack = [](const trace::HostRange& range) {
    return range.kind == trace::HostRange::Kind::frame || range.stack != 0;
  };
  if (figures_of(model, model.focus).busy_us < 0.9 * span &&
      std::ranges::any_of(model.trace->ranges, has_stack))
    notes.emplace_back(
        "Recording Python stacks slows the host, so gains from the host's time are smaller without the "
        "profiler.");
}

}  // namespace

std::vector<std::string> notes_on(const Model& model, bool findings_lack_places) {
  std::vector<std::string> notes;
  note_communication(model, notes);
  note_missing_calls(model, notes);
  note_missing_sizes(model, notes);
  note_profiler(model, notes);
  if (!model.calls.empty() && model.name_of(model.calls.front()).starts_with("hip"))
    notes.emplace_back(
        "This is an AMD GPU. HIP has the CUDA calls in these fixes under its own names; abreast's runtime "
        "does not run on it.");
  if (findings_lack_places)
    notes.emplace_back(
        is_nsight(*model.trace)
            ? "For places, mark the code with NVTX ranges, and record with `nsys profile --trace=cuda,nvtx`."
            : "For places, record with ProfilerActivity.CPU and with_stack=True, or mark the code with "
              "torch.profiler.record_function.");
  return notes;
}

std::string describe_start_up(const Model& model, const Places& places, Index steady) {
  const auto longest = std::ranges::max_element(std::span(model.ops).first(steady + 1), {}, &Op::idle);
  std::string stall;
  if (longest->why == Tie::launch && longest->blocker != none) {
    const bool in_a_call = longest->host != Activity::computing && longest->host != Activity::launching;
    const std::string place =
        place_of(model, places,
                 {longest->start() - longest->idle, longest->idle, none, longest->blocker,
                  in_a_call ? Instance::Subject::call : Instance::Subject::gap});
    stall = fmt::format(" In its longest stall, of {}, the host {}{}.", time_text(longest->idle),
                        host_was(model, *longest), place.empty() ? "" : fmt::format(" ({})", place));
  }
  return fmt::format(
      "On {}, the first {} look like start-up, so the findings are for the {} from {:.3f} ms on.{} To "
      "include it, explain from 0 ms.",
      label_of(model), time_text(model.ops[steady].start() - model.ops.front().start()),
      time_text(model.span({steady, model.focus.last})), model.ops[steady].start() / 1000, stall);
}

std::string how_to_record_the_gpu(const trace::Trace& trace) {
  return is_nsight(trace) ? "The trace has no GPU work. Record it with `nsys profile --trace=cuda,nvtx`, and "
                            "check that the program ran kernels in that time."
                          : "The trace has no GPU work. Record it with "
                            "torch.profiler.profile(activities=[ProfilerActivity.CPU, "
                            "ProfilerActivity.CUDA]), and check that the program ran kernels in that time.";
}

}  // namespace abreast::detail::explain
