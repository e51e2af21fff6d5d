#include "bindings/scopes.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <sstream>

#include "bindings/array.hpp"
#include "bindings/blocks.hpp"
#include "bindings/call.hpp"
#include "bindings/module.hpp"
#include "front/repeating.hpp"
#include "front/scopes.hpp"
#include "front/waits.hpp"
#include "watch/lookout.hpp"

namespace abreast::python {
namespace {

PyObject* innermost = nullptr;  // a context variable

// A context is copied to new coroutines and threads, which may outlive the block, so its frame knows whose it
// is and whether it is still open.
struct Frame {
  bool applies_to(const Scope& scope) const {
    return open && thread == scope.thread && running == scope.running;
  }

  OpenScope opened;
  nb::object plan;
  nb::object outer{};
  ThreadKey thread = this_thread_scope().thread;
  const RunningTask* running = this_thread_scope().running;
  bool open = true;
};

// The context keeps it alive.
nb::handle innermost_frame() {
  PyObject* frame = nullptr;
  PyContextVar_Get(innermost, Py_None, &frame);
  return nb::handle(frame).dec_ref();
}

void set_innermost(nb::handle frame) { nb::steal(PyContextVar_Set(innermost, frame.ptr())); }

// Each asyncio task has its own. This needs no GIL, which a library may have let go of.
const void* present_context() {
  const PyThreadState* thread = PyGILState_GetThisThreadState();
  return thread != nullptr ? thread->context : nullptr;
}

template <class Action>
void for_each_frame(const Scope& scope, const Action& action) {
  for (nb::handle next = innermost_frame(); !next.is_none(); next = nb::inst_ptr<Frame>(next)->outer) {
    if (const Frame& frame = *nb::inst_ptr<Frame>(next); frame.applies_to(scope)) action(frame);
  }
}

struct Recorded {
  std::optional<Plan> plan;

  ~Recorded() {
    const Call call;
    plan.reset();
  }
};

class OpenFrame final : public Opened {
 public:
  OpenFrame(OpenScope::Kind kind, const nb::object& plan) {
    Frame frame{Call().run([&] { return OpenScope(kind); }), plan};
    nb::handle outer = innermost_frame();
    while (!outer.is_none() && !nb::inst_ptr<Frame>(outer)->open) outer = nb::inst_ptr<Frame>(outer)->outer;
    frame.outer = nb::borrow(outer);
    frame_ = nb::cast(std::move(frame));
    value = plan;
    OpenScope& opened = this->frame().opened;
    if (opened.recording) {
      set_innermost(innermost_frame());  // a thread has no context until it sets a variable
      const auto is_this_coroutine = [own = present_context()] { return present_context() == own; };
      lookout_ = Call().run_slow([&] { return watch::Lookout::over_recording(opened, is_this_coroutine); });
    }
    if (kind == OpenScope::Kind::concurrent) {
      opened.before_sharing([this](Core& core) {
        lookout_ = watch::Lookout::over_scope(this->frame().opened, core, run_inside_library);
      });
    }
    set_innermost(frame_);
  }

  ~OpenFrame() override {
    const nb::error_scope pending;
    if (frame().open) pop();
    const Call call;  // what a recording holds is dropped within one
    frame().opened.recording.reset();
  }

  void close(bool failed) override {
    const std::optional<watch::Notice> notice = pop();
    if (frame().opened.recording)
      value.attr("_why_unusable") = "An exception ended this plan's recording. Record it again.";
    if (failed) return;
    if (notice && notice->is_error) throw StateError(notice->text);
    if (frame().opened.recording) make_plan();
    if (notice) Call().scope().warn(notice->text);
  }

 private:
  Frame& frame() const { return *nb::inst_ptr<Frame>(frame_); }

  void make_plan() {
    if (!frame().opened.recording->tasks.empty()) {
      auto recorded = std::make_unique<Recorded>();
      recorded->plan = Call().run_slow([&opened = frame().opened] { return opened.plan(); });
      value.attr("_recorded") = nb::cast(std::move(recorded));
    }
    value.attr("_why_unusable") = nb::none();
  }

  std::optional<watch::Notice> pop() noexcept {
    Frame& popped = frame();
    popped.open = false;
    popped.plan.reset();
    if (innermost_frame().is(frame_)) set_innermost(popped.outer);
    std::optional<watch::Notice> notice;
    Call call;
    call.run([&] { popped.opened.end(); });
    if (lookout_) notice = call.run_slow([&] { return std::exchange(lookout_, nullptr)->end(); });
    return notice;
  }

  nb::object frame_;
  std::shared_ptr<watch::Lookout> lookout_;
};

std::unique_ptr<Opened> open_frame(OpenScope::Kind kind, const nb::object& plan = nb::none()) {
  return std::make_unique<OpenFrame>(kind, plan);
}

nb::object recording_plan() {
  nb::object plan = nb::none();
  for_each_frame(this_thread_scope(), [&](const Frame& frame) {
    if (frame.opened.recording) plan = frame.plan;
  });
  return plan;
}

// The plan only borrows its functions, so that Python's collector can see a cycle through them. A run keeps
// them.
Task run(const Recorded& recorded, nb::handle functions) {
  Call call;
  Task task = call.run([&] { return recorded.plan->run(); });
  if (nb::len(functions) != 0) keep_until(task, keep(functions));
  return task;
}

std::pair<Task, std::size_t> repeat_plan(const Recorded* recorded, nb::handle functions, std::size_t times,
                                         const Array* until) {
  Call call;
  const Plan plan = recorded != nullptr ? *recorded->plan : Handles::plan(nullptr);
  const Kept kept = nb::len(functions) != 0 ? keep(functions) : nullptr;
  const auto run_once = [&] {
    Task task = plan.run();
    if (kept) keep_until(task, kept);
    return task;
  };
  Repetition how{run_once, times, std::nullopt, !kept};
  if (until != nullptr) how.until = view_of(until->operand());
  const Repeated done = call.run([&] { return repeat(plan, how); });
  return {done.last, done.runs};
}

}  // namespace

void apply_open_scopes(Scope& scope) {
  scope.hold = nullptr;
  scope.recording = nullptr;
  scope.urgent = scope.running != nullptr && scope.running->urgent;
  for_each_frame(scope, [&](const Frame& frame) { frame.opened.apply(scope); });
}

void bind_scopes(nb::module_& module) {
  innermost = PyContextVar_New("abreast scope", nullptr);

  nb::class_<Recorded>(module, "Recorded")
      .def("run", run, "functions"_a)
      .def("describe", [](const Recorded& recorded) {
        return Call().run_slow([&] { return (std::ostringstream() << *recorded.plan).str(); });
      });
  const nb::class_<Frame> frame(module, "Frame");
  module.def("repeat_plan", repeat_plan, "recorded"_a.none(), "functions"_a, "times"_a, "until"_a.none());
  module.def("open_hold", [] { return open_frame(OpenScope::Kind::concurrent); });
  module.def("open_urgent", [] { return open_frame(OpenScope::Kind::urgent); });
  module.def("open_recording", [](const nb::object& plan, bool tunes) {
    return open_frame(tunes ? OpenScope::Kind::record_tuned : OpenScope::Kind::record, plan);
  });
  module.def("recording_plan", recording_plan, nb::sig("def recording_plan() -> typing.Any"));
  module.def("is_inside_a_task", [] { return this_thread_scope().running != nullptr; });
  module.def("holds_tasks", [] {
    const Call call;
    return call.scope().hold != nullptr || call.scope().recording != nullptr;
  });
}

}  // namespace abreast::python
