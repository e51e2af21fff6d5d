#include "bindings/scopes.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include "api/handles.hpp"
#include "bindings/blocks.hpp"
#include "bindings/call.hpp"
#include "bindings/module.hpp"
#include "runtime/core.hpp"
#include "runtime/plan_state.hpp"

namespace abreast::python {
namespace {

PyObject* innermost = nullptr;  // a context variable

// A context is copied to new coroutines and threads, which may outlive the block, so its frame knows whose it
// is and whether it is still open.
struct Frame {
  bool applies_to(const Scope& scope) const {
    return open && thread == scope.thread && running == scope.running;
  }

  nb::object outer;
  ThreadKey thread = 0;
  const RunningTask* running = nullptr;
  bool open = true;
  bool urgent = false;
  bool tunes = false;
  std::shared_ptr<Hold> hold{};
  std::unique_ptr<Recording> recording{};
  nb::object plan{};
};

// The context keeps it alive.
nb::handle innermost_frame() {
  PyObject* frame = nullptr;
  PyContextVar_Get(innermost, Py_None, &frame);
  return nb::handle(frame).dec_ref();
}

void set_innermost(nb::handle frame) { nb::steal(PyContextVar_Set(innermost, frame.ptr())); }

template <class Condition>
nb::handle find_frame(const Scope& scope, const Condition& condition) {
  for (nb::handle next = innermost_frame(); !next.is_none(); next = nb::inst_ptr<Frame>(next)->outer) {
    const Frame& frame = *nb::inst_ptr<Frame>(next);
    if (frame.applies_to(scope) && condition(frame)) return next;
  }
  return {};
}

nb::object push(Frame frame) {
  const Scope& scope = this_thread_scope();
  nb::handle outer = innermost_frame();
  while (!outer.is_none() && !nb::inst_ptr<Frame>(outer)->open) outer = nb::inst_ptr<Frame>(outer)->outer;
  frame.outer = nb::borrow(outer);
  frame.thread = scope.thread;
  frame.running = scope.running;
  nb::object pushed = nb::cast(std::move(frame));
  set_innermost(pushed);
  return pushed;
}

struct Recorded {
  std::shared_ptr<PlanState> state;

  ~Recorded() {
    const Call call;
    state.reset();
  }
};

class OpenScope final : public Opened {
 public:
  explicit OpenScope(Frame frame) : frame_(push(std::move(frame))) {}

  ~OpenScope() override {
    const nb::error_scope pending;
    if (nb::inst_ptr<Frame>(frame_)->open) pop();
  }

  void close(bool failed) override {
    const auto recording = pop();
    if (!recording) return;
    value.attr("_why_unusable") = "An exception ended this plan's recording. Record it again.";
    Call call;
    // What it holds is dropped within the call.
    Recording tasks = std::move(*recording);
    if (failed) return;
    if (!tasks.tasks.empty()) {
      auto recorded = std::make_unique<Recorded>();
      const bool tunes = nb::inst_ptr<Frame>(frame_)->tunes;
      recorded->state = call.run_slow([&] { return std::make_shared<PlanState>(std::move(tasks), tunes); });
      value.attr("_recorded") = nb::cast(std::move(recorded));
    }
    value.attr("_why_unusable") = nb::none();
  }

 private:
  std::unique_ptr<Recording> pop() noexcept {
    Frame& frame = *nb::inst_ptr<Frame>(frame_);
    frame.open = false;
    frame.plan.reset();
    if (innermost_frame().is(frame_)) set_innermost(frame.outer);
    if (frame.hold) {
      Call call;
      call.run([&] { frame.hold->end(call.scope()); });
    }
    return std::move(frame.recording);
  }

  nb::object frame_;
};

std::unique_ptr<Opened> open_hold() {
  Frame frame;
  const nb::handle outer =
      find_frame(this_thread_scope(), [](const Frame& each) { return each.hold != nullptr; });
  const auto around = outer ? nb::inst_ptr<Frame>(outer)->hold : nullptr;
  // Each keeps the one around it, which it tells of the runtimes that it uses.
  frame.hold = {new Hold(around.get()), [around](Hold* hold) { delete hold; }};
  return std::make_unique<OpenScope>(std::move(frame));
}

nb::object recording_plan() {
  const nb::handle frame =
      find_frame(this_thread_scope(), [](const Frame& each) { return each.recording != nullptr; });
  return frame ? nb::inst_ptr<Frame>(frame)->plan : nb::none();
}

std::unique_ptr<Opened> open_urgent() {
  Frame frame;
  frame.urgent = true;
  return std::make_unique<OpenScope>(std::move(frame));
}

std::unique_ptr<Opened> open_recording(const nb::object& plan, bool tunes) {
  if (!recording_plan().is_none()) throw_nested_recording();
  Frame frame;
  frame.recording = std::make_unique<Recording>();
  frame.plan = plan;
  frame.tunes = tunes;
  auto opened = std::make_unique<OpenScope>(std::move(frame));
  opened->value = plan;
  return opened;
}

// The plan only borrows its functions, so that Python's collector can see a cycle through them. A run keeps
// them.
Task run(const Recorded& recorded, nb::handle functions) {
  Call call;
  Core& core = recorded.state->core();
  const TaskId id = call.run([&] { return recorded.state->run(call.scope()); });
  if (id != 0 && nb::len(functions) != 0) core.release({.owned = keep(functions), .after = id});
  return Handles::task(core, id);
}

}  // namespace

void apply_open_scopes(Scope& scope) {
  scope.hold = nullptr;
  scope.recording = nullptr;
  scope.urgent = scope.running != nullptr && scope.running->urgent;
  find_frame(scope, [&](const Frame& frame) {
    if (scope.hold == nullptr) scope.hold = frame.hold.get();
    if (scope.recording == nullptr) scope.recording = frame.recording.get();
    scope.urgent = scope.urgent || frame.urgent;
    return false;
  });
}

void bind_scopes(nb::module_& module) {
  innermost = PyContextVar_New("abreast scope", nullptr);

  nb::class_<Recorded>(module, "Recorded")
      .def("run", run, "functions"_a)
      .def("describe", [](const Recorded& recorded) {
        return Call().run_slow([&] { return recorded.state->describe(); });
      });
  const nb::class_<Frame> frame(module, "Frame");
  module.def("open_hold", open_hold);
  module.def("open_urgent", open_urgent);
  module.def("open_recording", open_recording);
  module.def("recording_plan", recording_plan, nb::sig("def recording_plan() -> typing.Any"));
  module.def("is_inside_a_task", [] { return this_thread_scope().running != nullptr; });
  module.def("holds_tasks", [] {
    const Call call;
    return call.scope().hold != nullptr || call.scope().recording != nullptr;
  });
}

}  // namespace abreast::python
