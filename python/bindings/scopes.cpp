#include "bindings/scopes.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include "api/handles.hpp"
#include "bindings/call.hpp"
#include "bindings/module.hpp"
#include "runtime/core.hpp"
#include "runtime/plan_state.hpp"

namespace abreast::python {
namespace {

PyObject* innermost = nullptr;  // a context variable

// A context is copied to new coroutines and threads, which may outlive the block, so a block knows whose it
// is and whether it is still open.
struct Block {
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
nb::handle innermost_block() {
  PyObject* block = nullptr;
  PyContextVar_Get(innermost, Py_None, &block);
  return nb::handle(block).dec_ref();
}

void set_innermost(nb::handle block) { nb::steal(PyContextVar_Set(innermost, block.ptr())); }

template <class Condition>
nb::handle find_block(const Scope& scope, const Condition& condition) {
  for (nb::handle next = innermost_block(); !next.is_none(); next = nb::inst_ptr<Block>(next)->outer) {
    const Block& block = *nb::inst_ptr<Block>(next);
    if (block.applies_to(scope) && condition(block)) return next;
  }
  return {};
}

nb::object open(Block block) {
  const Scope& scope = this_thread_scope();
  nb::handle outer = innermost_block();
  while (!outer.is_none() && !nb::inst_ptr<Block>(outer)->open) outer = nb::inst_ptr<Block>(outer)->outer;
  block.outer = nb::borrow(outer);
  block.thread = scope.thread;
  block.running = scope.running;
  nb::object opened = nb::cast(std::move(block));
  set_innermost(opened);
  return opened;
}

nb::object open_hold() {
  Block block;
  const nb::handle outer =
      find_block(this_thread_scope(), [](const Block& each) { return each.hold != nullptr; });
  const auto around = outer ? nb::inst_ptr<Block>(outer)->hold : nullptr;
  // Each keeps the one around it, which it tells of the runtimes that it uses.
  block.hold = {new Hold(around.get()), [around](Hold* hold) { delete hold; }};
  return open(std::move(block));
}

nb::object recording_plan() {
  const nb::handle block =
      find_block(this_thread_scope(), [](const Block& each) { return each.recording != nullptr; });
  return block ? nb::inst_ptr<Block>(block)->plan : nb::none();
}

nb::object open_urgent() {
  Block block;
  block.urgent = true;
  return open(std::move(block));
}

nb::object open_recording(nb::object plan, bool tunes) {
  if (!recording_plan().is_none()) throw_nested_recording();
  Block block;
  block.recording = std::make_unique<Recording>();
  block.plan = std::move(plan);
  block.tunes = tunes;
  return open(std::move(block));
}

struct Recorded {
  std::shared_ptr<PlanState> state;

  ~Recorded() {
    const Call call;
    state.reset();
  }
};

// Gives what was recorded, if it is wanted and there is any.
std::unique_ptr<Recorded> close(nb::pointer_and_handle<Block> closing, bool wanted) {
  Block& block = *closing.p;
  block.open = false;
  block.plan.reset();
  if (innermost_block().is(closing.h)) set_innermost(block.outer);

  Call call;
  if (block.hold) call.run([&] { block.hold->end(call.scope()); });
  const auto recording = std::move(block.recording);
  if (!wanted || !recording || recording->tasks.empty()) return nullptr;
  auto recorded = std::make_unique<Recorded>();
  recorded->state =
      call.run_slow([&] { return std::make_shared<PlanState>(std::move(*recording), block.tunes); });
  return recorded;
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
  find_block(scope, [&](const Block& block) {
    if (scope.hold == nullptr) scope.hold = block.hold.get();
    if (scope.recording == nullptr) scope.recording = block.recording.get();
    scope.urgent = scope.urgent || block.urgent;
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
  nb::class_<Block>(module, "Block")
      .def("close", close, "wanted"_a, nb::sig("def close(self, wanted: bool) -> Recorded | None"));
  module.def("open_hold", open_hold, nb::sig("def open_hold() -> Block"));
  module.def("open_urgent", open_urgent, nb::sig("def open_urgent() -> Block"));
  module.def("open_recording", open_recording,
             nb::sig("def open_recording(plan: object, tunes: bool, /) -> Block"));
  module.def("recording_plan", recording_plan, nb::sig("def recording_plan() -> typing.Any"));
  module.def("holds_tasks", [] {
    const Call call;
    return call.scope().hold != nullptr || call.scope().recording != nullptr;
  });
}

}  // namespace abreast::python
