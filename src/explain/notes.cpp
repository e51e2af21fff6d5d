#include "explain/notes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "explain/figures.hpp"
#include "explain/findings.hpp"
#include "explain/reasons.hpp"

namespace abreast::detail::explain {
namespace {

bool is_nsight(const trace::Trace& trace) { return trace.format == trace::Trace::Format::nsight; }
bool is_ours(const trace::Trace& trace) { return trace.format == trace::Trace::Format::abreast; }

class Notes {
 public:
  Notes(const Model& model, const Gains& gains)
      : model_(model), gains_(gains), ops_(model.focus_ops()), span_(model.focus_span) {}

  std::vector<Note> all(bool findings_lack_places) && {
    on_dependencies();
    on_unknown_effects();
    on_unexplained_time();
    on_communication();
    on_missing_calls();
    on_missing_sizes();
    on_the_profiler();
    if (model_.is_amd())
      add("This is an AMD GPU. HIP has the CUDA calls in these fixes under its own names; abreast's runtime "
          "does not run on it.");
    if (model_.is_cpu())
      add("This ran on the CPU device, whose worker threads stand for SMs. Its times say nothing of a "
          "GPU's.");
    if (findings_lack_places && is_ours(*model_.trace)) {
      add("For places, build with -g, or mark the code with NVTX ranges.");
    } else if (findings_lack_places) {
      add(is_nsight(*model_.trace) ? "For places, mark the code with NVTX ranges, and record with `nsys "
                                     "profile --trace=cuda,nvtx`."
                                   : "For places, record with ProfilerActivity.CPU and with_stack=True, or "
                                     "mark the code with torch.profiler.record_function.");
    }
    return std::move(notes_);
  }

 private:
  void add(std::string text, std::string_view topic = {}) { notes_.push_back({std::move(text), topic}); }

  void on_dependencies() {
    const auto count = static_cast<std::size_t>(std::ranges::count_if(ops_, &Op::has_dependencies));
    if (count == 0) return;
    const auto waited = std::ranges::find(ops_, Tie::data, &Op::why);
    add(fmt::format("{} that {} of the {} {} on earlier ones{}. No gain here comes from separating those.",
                    std::ranges::any_of(ops_, [](const Op& op) { return op.recorded->is_task; })
                        ? "The runtime knows"
                        : "Their arguments show",
                    count, counted(ops_.size(), "operation"), count == 1 ? "depends" : "depend",
                    waited == ops_.end()
                        ? ""
                        : fmt::format(", as {} does on {}", short_name(model_.name_of(*waited)),
                                      short_name(model_.name_of(model_.ops[waited->blocker])))),
        "dependencies");
  }

  void on_unknown_effects() {
    const auto first_with = [&](Operation::Knowledge knowledge) {
      const auto found =
          std::ranges::find(ops_, knowledge, [](const Op& op) { return op.recorded->knowledge; });
      return found != ops_.end() ? short_name(model_.name_of(*found)) : "";
    };
    if (const std::string name = first_with(Operation::Knowledge::arguments); !name.empty()) {
      add(fmt::format(
              "The recording has no PTX for {}. Such a kernel is taken to write every array that it is "
              "given, unless that is const, and to use no other.",
              name),
          "no PTX");
    }
    if (const std::string name = first_with(Operation::Knowledge::partial); !name.empty()) {
      add(fmt::format(
              "Not all that {} depends on is known. It is given part of an allocation, follows pointers "
              "that it loads, or has no PTX to show that it only reads an array which its launches share.",
              name),
          "partly known");
    }
  }

  void on_unexplained_time() {
    Us total = 0;
    const Op* longest = nullptr;
    for (const Op& op : ops_.subspan(1)) {
      const Us idle = model_.idle_after_launch(op);
      total += idle;
      if (longest == nullptr || idle > model_.idle_after_launch(*longest)) longest = &op;
    }
    if (model_.is_cpu() || longest == nullptr || total <= span_ / 20) return;
    add(fmt::format("For {} ({} of the span) nothing ran though work had been launched; the longest such "
                    "gap, {}, is before {} at {:.3f} ms. The trace does not show why. "
                    "Likely reasons are work that the profiler dropped or cannot see, a host function in a "
                    "stream or graph, a wait for another GPU, or another process on this one. "
                    "`nsys profile --trace=cuda --cuda-graph-trace=node` around the whole job shows more.",
                    time_text(total), percent(total, span_), time_text(model_.idle_after_launch(*longest)),
                    short_name(model_.name_of(*longest)), longest->start() / 1000),
        "unexplained");
  }

  void on_communication() {
    const Us exposed = exposed_communication(model_, model_.focus);
    if (exposed <= span_ / 20) return;
    add(fmt::format("NCCL kernels ran with no other kernel beside them for {} ({} of the span). That "
                    "includes waiting for other ranks, and no gain here shortens them. "
                    "To hide them, queue independent work before waiting for their results.",
                    time_text(exposed), percent(exposed, span_)),
        "communication");
  }

  void on_missing_calls() {
    const auto unlaunched = static_cast<std::size_t>(std::ranges::count_if(
        ops_, [](const Op& op) { return op.call == none && !op.recorded->is_migration; }));
    if (unlaunched == ops_.size()) {
      return add(fmt::format("The trace has no launch calls, so causes on the host cannot be seen. {}",
                             is_nsight(*model_.trace)
                                 ? "Record with `nsys profile --trace=cuda`, and export all tables."
                                 : "Keep its cuda_runtime and cuda_driver events."));
    }
    if (unlaunched > ops_.size() / 100) {
      add(fmt::format("The trace has no launch call for {}, as when they were launched before it began. The "
                      "gaps before them are kept as they were.",
                      counted(unlaunched, "operation")),
          "unlaunched");
    }
    const auto launches = [](const HostCall& call) { return call.first_op != none; };
    if (!is_ours(*model_.trace) && model_.calls.size() > 100 && std::ranges::all_of(model_.calls, launches) &&
        model_.trace->calls.size() == model_.calls.size())
      add("The trace has no calls but launches. If it was thinned out, a wait for the GPU looks like the "
          "CPU's work, and a wait for an event goes unexplained. Keep all its cuda_runtime events.");
  }

  void on_missing_sizes() {
    const auto any = [&](const auto& holds) { return std::ranges::any_of(ops_, holds); };
    if (any([](const Op& op) { return op.is_kernel() && op.fill == 0; })) {
      add(model_.gpu.sms == 0 ? "The trace does not describe the GPU, so each kernel is taken to fill it, "
                                "and gpu-full, same-stream and starved cannot be seen. Keep the file's "
                                "device properties (TARGET_INFO_GPU in an export)."
                              : "Some kernels have no grid sizes, so they are taken to fill the GPU, and "
                                "gpu-full, same-stream and starved cannot be seen in them. Record with a "
                                "profiler that writes each kernel's grid and block.");
    } else if (model_.gpu.threads_per_sm == 0 && any([](const Op& op) { return op.is_kernel(); })) {
      add(
          fmt::format("The trace does not describe the GPU. Its kernels' figures give {} SMs, each taken to "
                      "hold 2,048 threads and 65,536 registers.",
                      model_.gpu.sms));
    }
    if (any([](const Op& op) {
          return op.is_transfer() && !op.recorded->is_migration &&
                 op.recorded->host_memory == Operation::HostMemory::unstated;
        }))
      add("The trace does not say whether some copies' host memory was pinned, so pageable-copy cannot be "
          "seen in them.");
    if (any([](const Op& op) { return op.recorded->kind == Operation::Kind::graph; }))
      add("Each CUDA graph was recorded as one operation, and is not counted as kernels. Record with "
          "`--cuda-graph-trace=node` to see inside.");
  }

  void on_the_profiler() {
    if (model_.has_our_recorder()) {
      const Us whole = gains_.model().focus_span;
      if (const Us own = whole - gains_.span().value_or(whole); own > whole / 20) {
        add(fmt::format("Recording took about {} of the span. The verdict and the gains leave that out.",
                        percent(own, whole)),
            "profiler");
      }
      return;
    }
    const Us first = ops_.front().start();
    Union own;
    for (const trace::Overhead& each : model_.trace->overheads) {
      if (each.kind == trace::Overhead::Kind::profiler)
        own.add(std::max(us(each.start), first), std::min(us(each.end), first + span_));
    }
    if (own.length > span_ / 20)
      add(fmt::format("The profiler's own work took {} of the span, and counts as the CPU's.",
                      percent(own.length, span_)),
          "profiler");
    const auto has_stack = [](const trace::HostRange& range) {
      return range.kind == trace::HostRange::Kind::frame || range.stack != 0;
    };
    if (figures_of(model_, model_.focus).busy_us < 0.9 * span_ &&
        std::ranges::any_of(model_.trace->ranges, has_stack))
      add("Recording Python stacks slows the host, so gains from the host's time are smaller without the "
          "profiler.");
  }

  const Model& model_;
  const Gains& gains_;
  std::span<const Op> ops_;
  Us span_;
  std::vector<Note> notes_;
};

}  // namespace

std::vector<Note> notes_on(const Model& model, const Gains& gains, bool findings_lack_places) {
  return Notes(model, gains).all(findings_lack_places);
}

std::string describe_start_up(const Model& model, const Places& places) {
  const Index steady = model.focus.first;
  const auto longest = std::ranges::max_element(std::span(model.ops).first(steady + 1), {}, &Op::idle);
  std::string stall;
  // The stall may have come after its operation's launch.
  const Us middle = longest->start() - longest->idle / 2;
  const auto blocked = std::ranges::find_if(model.calls, [&](const HostCall& call) {
    return call.activity == Activity::waiting && call.start < middle && middle < call.end &&
           call.duration() > longest->idle / 2;
  });
  if (blocked != model.calls.end()) {
    const std::string place = places.of(model, *blocked);
    stall =
        fmt::format(" In its longest stall, of {}, the host was blocked in {}{}.", time_text(longest->idle),
                    clipped(model.name_of(*blocked), 60), place.empty() ? "" : fmt::format(" ({})", place));
  } else if (longest->why == Tie::launch && longest->blocker != none &&
             model.idle_after_launch(*longest) < longest->idle / 2) {
    const bool in_a_call = longest->host != Activity::computing && longest->host != Activity::launching;
    const std::string place =
        place_of(model, places,
                 {longest->start() - longest->idle, longest->idle, none, longest->blocker,
                  in_a_call ? Instance::Subject::call : Instance::Subject::gap},
                 longest->idle / 2);
    stall = fmt::format(" In its longest stall, of {}, the host {}{}.", time_text(longest->idle),
                        host_was(model, *longest), place.empty() ? "" : fmt::format(" ({})", place));
  }
  return fmt::format(
      "The first {} look like start-up, so the findings are for the {} from {:.3f} ms on.{} To include it, "
      "give --from 0.",
      time_text(model.ops[steady].start() - model.ops.front().start()), time_text(model.focus_span),
      model.ops[steady].start() / 1000, stall);
}

std::string how_to_record_the_gpu(const trace::Trace& trace) {
  if (is_ours(trace))
    return "No GPU work was recorded. Check that kernels ran in that time; `abreast doctor` checks the "
           "machine.";
  return is_nsight(trace) ? "The trace has no GPU work. Record it with `nsys profile --trace=cuda,nvtx`, and "
                            "check that the program ran kernels in that time."
                          : "The trace has no GPU work. Record it with "
                            "torch.profiler.profile(activities=[ProfilerActivity.CPU, "
                            "ProfilerActivity.CUDA]), and check that the program ran kernels in that time.";
}

}  // namespace abreast::detail::explain
