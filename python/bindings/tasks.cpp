#include <nanobind/stl/string_view.h>

#include "bindings/argument.hpp"
#include "bindings/device.hpp"
#include "bindings/errors.hpp"
#include "bindings/module.hpp"
#include "front/waits.hpp"

namespace abreast::python {
namespace {

Import awaited{"abreast._awaiting", "awaited"};

// What host tasks and stream callbacks share.
class Submission {
 public:
  Submission(const Started* device, nb::handle reads, nb::handle writes, std::string_view name,
             const Queue& queue = {})
      : reads_(declared(reads)), writes_(declared(writes)), name_(name), core_(choose(device, queue)) {}

  BodyCall body(nb::handle function, bool is_callback, bool default_stream = false) const {
    // A plan owns its functions itself; see `run` in scopes.cpp.
    const Kept kept = is_recorded() ? Kept(function.ptr(), [](PyObject*) {}) : keep(function);
    const auto call = [kept, is_callback, default_stream, ordinal = ordinal_of(core_.info())](Stream stream) {
      const Gil gil;
      try {
        const RunningTask& running = *this_thread_scope().running;
        call_user(kept.get(), !is_callback ? nb::tuple()
                                           : nb::make_tuple(reinterpret_cast<std::uintptr_t>(stream), ordinal,
                                                            running.kind == RunningTask::Kind::capture,
                                                            default_stream && running.lent != nullptr));
      } catch (const nb::python_error& error) {
        throw RaisedInTask(error);
      }
    };
    return {std::make_shared<const Body>(call), reads_.size(), is_callback, false, default_stream};
  }

  bool is_recorded() const { return call_.scope().recording != nullptr; }

  void capture(BodyCall& body, nb::handle function) {
    const Arguments arguments = read(reads_, writes_);
    call_user(function.attr("prepare_capture"), nb::make_tuple(ordinal_of(core_.info())));
    call_.run([&] { detail::capture(core_, body, name_, arguments.all()); });
  }

  Task submit(const BodyCall& body, const nb::tuple& also_written = {}) {
    const Arguments arguments = read(reads_, writes_, also_written);
    return call_.run([&] { return detail::submit(core_, body, name_, arguments.all()); });
  }

  void count_as_written(const Task& task, const nb::tuple& results) {
    Arguments arguments = read({}, results);
    for (Operand& operand : arguments.operands) operand.to_const = false;
    call_.run(
        [&] { detail::submit(core_, ResultCall{Handles::id(task)}, ResultCall::name, arguments.all()); });
  }

 private:
  Core& choose(const Started* device, const Queue& queue) const {
    if (device != nullptr || Handles::state(queue))
      return choose_core(device != nullptr ? device->core : nullptr, {}, queue);
    Core* found = core_among(writes_);
    return choose_core(found != nullptr ? found : core_among(reads_));
  }

  Arguments read(const nb::tuple& reads, const nb::tuple& writes, const nb::tuple& also_written = {}) {
    return {call_, core_, name_, reads, writes, also_written};
  }

  Call call_;
  nb::tuple reads_;
  nb::tuple writes_;
  std::string_view name_;
  Core& core_;
};

Task host_task(const Started* device, nb::handle function, nb::handle reads, nb::handle writes,
               const PythonQueue* given_queue, std::string_view name) {
  const Queue queue = given_queue != nullptr ? given_queue->queue : Queue();
  Submission submission(device, reads, writes, name, queue);
  BodyCall body = submission.body(function, false);
  body.queue = queue;
  return submission.submit(body);
}

Task callback(const Started* device, nb::handle function, nb::handle reads, nb::handle writes, bool captures,
              bool whole_gpu, bool default_stream, std::string_view name) {
  Submission submission(device, reads, writes, name);
  BodyCall body = submission.body(function, true, default_stream);
  body.whole_gpu = whole_gpu;
  const auto returned = [&] { return nb::tuple(function.attr("returned_arrays")); };
  if (submission.is_recorded()) {
    if (captures) submission.capture(body, function);
    return submission.submit(body, returned());
  }
  Task task = submission.submit(body);
  if (Handles::id(task) == 0) return {};  // it joined another library's capture, and has its result
  if (const nb::tuple results = returned(); !results.empty()) submission.count_as_written(task, results);
  return task;
}

void notify_when_done(const Task& task, nb::handle notify) {
  const Call call;
  when_done(task, [kept = keep(notify)](Stream) {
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
  nb::class_<Task>(module, "Task", nb::pooled(),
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
  module.def("when_done", notify_when_done);
}

void bind_submissions(nb::module_& module) {
  module.def("host_task", host_task, "device"_a.none(), "function"_a, "reads"_a.none(), "writes"_a.none(),
             "queue"_a.none(), "name"_a);
  module.def("callback", callback, "device"_a.none(), "function"_a, "reads"_a.none(), "writes"_a.none(),
             "captures"_a, "whole_gpu"_a, "default_stream"_a, "name"_a);
}

}  // namespace abreast::python
