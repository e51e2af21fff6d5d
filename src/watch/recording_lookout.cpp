// While a plan is recorded, other libraries' work runs at once, and is no part of it.

#include <fmt/core.h>

#include <algorithm>

#include "watch/lookout.hpp"

namespace abreast::detail::watch {
namespace {

class RecordingLookout final : public Lookout {
 public:
  RecordingLookout(const Recording& recording, std::function<bool()> is_its_coroutine)
      : recording_(recording), is_its_coroutine_(std::move(is_its_coroutine)) {}

  using Lookout::begin;

 private:
  bool cares(const Scope& scope) const override {
    return scope.running == running_
               ? !has_notice() && is_its_coroutine_()
               : scope.running != nullptr && scope.running->frozen == &recording_.frozen;
  }

  void see(const Seen& seen) override {
    const RunningTask* running = this_thread_scope().running;
    running == running_ ? see_beside(seen) : see_in_capture(*running, seen);
  }

  void see_beside(const Seen& seen) {
    const auto conflicts = [&](const Access& access) { return recording_.conflicts_with(access); };
    if (!is_a_steps_work(seen) && std::ranges::none_of(seen.accesses, conflicts)) return;
    note(
        "another library's work ran at once, and is no part of the plan that ab.record was making. Move it "
        "before "
        "the block, put it in ab.task, or decorate the whole step with ab.replay.");
  }

  void see_in_capture(const RunningTask& task, const Seen& seen) {
    const bool is_on_its_data = std::ranges::any_of(task.declared, [&](const Access& declared) {
      return std::ranges::any_of(seen.accesses,
                                 [&](const Access& access) { return access.range.overlaps(declared.range); });
    });
    if (!is_on_its_data && !is_a_steps_work(seen)) return;
    note(
        fmt::format(
            "the task \"{}\" queued work on another stream than the one that is captured. That ran once, and "
            "the plan would not repeat it. Give it the task's stream, leave capture off, or use ab.replay.",
            task.name),
        is_on_its_data && seen.is_sure);
  }

  // Uploads and fills make the arrays that a plan is to use.
  static bool is_a_steps_work(const Seen& seen) { return seen.is_launch || seen.kind == calls::Kind::copy; }

  const Recording& recording_;
  std::function<bool()> is_its_coroutine_;
  const RunningTask* running_ = this_thread_scope().running;
};

}  // namespace

std::shared_ptr<Lookout> Lookout::over_recording(const OpenScope& block,
                                                 std::function<bool()> is_its_coroutine) {
  auto lookout = std::make_shared<RecordingLookout>(*block.recording, std::move(is_its_coroutine));
  return lookout->begin() ? lookout : nullptr;
}

}  // namespace abreast::detail::watch
