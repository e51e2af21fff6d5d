#include <nanobind/stl/string_view.h>

#include "api/handles.hpp"
#include "bindings/argument.hpp"
#include "bindings/device.hpp"
#include "bindings/errors.hpp"
#include "bindings/module.hpp"
#include "runtime/core.hpp"

namespace abreast::python {
namespace {

Import awaited{"abreast._awaiting", "awaited"};

// A plan owns its functions itself; see `run` in scopes.cpp.
std::shared_ptr<const Body> body_of(nb::handle function, const Scope& scope, Runner runner, int ordinal,
                                    bool default_stream = false) {
  const Kept kept = scope.recording != nullptr ? Kept(function.ptr(), [](PyObject*) {}) : keep(function);
  return std::make_shared<const Body>([kept, runner, ordinal, default_stream](Stream stream) {
    const Gil gil;
    try {
      const RunningTask& running = *this_thread_scope().running;
      const bool capturing = running.kind == RunningTask::Kind::capture;
      call_user(kept.get(), runner == Runner::host
                                ? nb::tuple()
                                : nb::make_tuple(reinterpret_cast<std::uintptr_t>(stream), ordinal, capturing,
                                                 default_stream && running.lent != nullptr));
    } catch (const nb::python_error& error) {
      throw RaisedInTask(error);
    }
  });
}

// What host tasks and stream callbacks share.
struct Submission {
  Submission(const Started* device, nb::handle given_reads, nb::handle given_writes,
             std::string_view task_name)
      : reads(declared(given_reads)), writes(declared(given_writes)), name(task_name), core(choose(device)) {}

  Core& choose(const Started* device) const {
    Core* found = device != nullptr ? device->core : core_among(writes);
    return choose_core(found != nullptr ? found : core_among(reads), {}, call.scope());
  }

  Call call;
  nb::tuple reads;
  nb::tuple writes;
  std::string_view name;
  Core& core;
};

std::span<const Operand> operands_of(const Arguments& arguments) {
  return {arguments.operands.data(), arguments.operands.size()};
}

Task submit(Submission& given, BodyCall body, const nb::tuple& also_written = {}) {
  Arguments arguments(given.call, given.core, given.name,
                      given.reads.size() + given.writes.size() + also_written.size());
  arguments.declare(given.reads, Via::Kind::reads);
  arguments.declare(given.writes, Via::Kind::writes);
  arguments.declare(also_written, Via::Kind::writes);
  return given.call.run(
      [&] { return submit_body(std::move(body), given.call.scope(), given.name, operands_of(arguments)); });
}

Task host_task(const Started* device, nb::handle function, nb::handle reads, nb::handle writes,
               const PythonQueue* queue, std::string_view name) {
  const auto state = queue != nullptr ? Handles::state(queue->queue) : nullptr;
  const Started of_queue{state ? &state->core : nullptr};
  Submission given(device == nullptr && state ? &of_queue : device, reads, writes, name);
  return submit(given, {&given.core, Runner::host, given.reads.size(),
                        body_of(function, given.call.scope(), Runner::host, 0), state});
}

void capture(Submission& given, BodyCall& body, nb::handle function) {
  Arguments arguments(given.call, given.core, given.name, given.reads.size() + given.writes.size());
  arguments.declare(given.reads, Via::Kind::reads);
  arguments.declare(given.writes, Via::Kind::writes);
  call_user(function.attr("prepare_capture"), nb::make_tuple(ordinal_of(given.core)));
  given.call.run([&] { body.capture(given.call.scope(), given.name, operands_of(arguments)); });
}

Task callback(const Started* device, nb::handle function, nb::handle reads, nb::handle writes, bool captures,
              bool whole_gpu, bool default_stream, std::string_view name) {
  Submission given(device, reads, writes, name);
  const Scope& scope = given.call.scope();
  BodyCall body{&given.core, Runner::stream, given.reads.size(),
                body_of(function, scope, Runner::stream, ordinal_of(given.core), default_stream)};
  body.whole_gpu = whole_gpu;
  body.default_stream = default_stream;
  const auto returned = [&] { return nb::tuple(function.attr("returned_arrays")); };
  if (scope.recording != nullptr) {
    if (captures) capture(given, body, function);
    return submit(given, std::move(body), returned());
  }

  Task task = submit(given, std::move(body));
  if (Handles::id(task) == 0) return {};  // it joined another library's capture, and has its result
  const nb::tuple results = returned();
  if (results.empty()) return task;
  Arguments arguments(given.call, given.core, name, results.size());
  arguments.declare(results, Via::Kind::writes);
  for (Operand& operand : arguments.operands) operand.to_const = false;
  given.call.run([&] { submit_as_written(given.core, scope, Handles::id(task), operands_of(arguments)); });
  return task;
}

void when_done(const Task& task, nb::handle notify) {
  const Call call;
  Handles::core(task)->when_done(Handles::id(task), [kept = keep(notify)](Stream) {
    const Gil gil;
    try {
      call_user(kept.get(), nb::tuple());
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(kept.get());
    }
  });
}

template <auto Method>
auto waiting(const Task& task) {
  return Call().run([&] { return (task.*Method)(); });
}

}  // namespace

void bind_tasks(nb::module_& module) {
  nb::class_<Task>(module, "Task",
                   "Submitted work. Dropping a Task neither waits nor cancels. It can be awaited.")
      .def(nb::init<>(), "A task that is done.")
      .def(nb::init<const Task&>(), "The same task.")
      .def_prop_ro("done", waiting<&Task::done>,
                   "Whether it has finished, failed or been skipped. Starts it if it is held.")
      .def("wait", waiting<&Task::wait>,
           "Blocks until it is done. Raises its error, unless another wait has.")
      .def("result", waiting<&Task::result>, nb::sig("def result(self) -> typing.Any"),
           "Waits, and gives what the task's function returned. For a launch or a copy that is None.")
      .def(
          "__await__", [](nb::handle self) { return awaited(self).attr("__await__")(); },
          nb::sig("def __await__(self) -> typing.Generator[typing.Any, None, typing.Any]"));
  const nb::class_<PythonQueue> queue(module, "Queue",
                                      "Host tasks on one queue run one at a time, in the order submitted.");

  module.def("finish", [](const Task& task) { Call().run([&] { finish(task); }); });
  module.def("when_done", when_done);
}

void bind_submissions(nb::module_& module) {
  module.def("host_task", host_task, "device"_a.none(), "function"_a, "reads"_a.none(), "writes"_a.none(),
             "queue"_a.none(), "name"_a);
  module.def("callback", callback, "device"_a.none(), "function"_a, "reads"_a.none(), "writes"_a.none(),
             "captures"_a, "whole_gpu"_a, "default_stream"_a, "name"_a);
}

}  // namespace abreast::python
