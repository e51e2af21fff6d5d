#include "bindings/errors.hpp"

#include <fmt/core.h>

#include <string>

#include "runtime/arguments.hpp"
#include "runtime/scope.hpp"

namespace abreast::python {
namespace {

Import make_error{"abreast._errors", "from_runtime"};

void raise(nb::handle exception) { PyErr_SetObject(exception.type().ptr(), exception.ptr()); }

// A compiler's log may quote bytes that are not UTF-8.
void raise(const char* type, std::string_view message, int status = 0) {
  raise(make_error(type, nb::bytes(message.data(), message.size()), status));
}

void raise_task_error(const TaskError& error) {
  try {
    std::rethrow_exception(error.cause());
  } catch (const RaisedInTask& cause) {
    if (const Kept exception = cause.take()) return raise(exception.get());
  } catch (...) {  // NOLINT(bugprone-empty-catch): the message has it
  }
  raise("TaskError", error.what());
}

}  // namespace

RaisedInTask::RaisedInTask(const nb::python_error& error)
    : std::runtime_error(error.what()), exception_(std::make_shared<Kept>(keep(error.value()))) {}

void set_python_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const detail::Interrupted&) {  // NOLINT(bugprone-empty-catch): the signal's handler has set it
  } catch (const RaisedInTask& raised) {
    raise(raised.take().get());
  } catch (const TaskError& failed) {
    raise_task_error(failed);
  } catch (const detail::WrongElements& wrong) {
    raise("ArgumentError", fmt::format("{} Convert it with astype(\"{}\").", wrong.mismatch, wrong.wanted));
  } catch (const ArgumentError& other) {
    raise("ArgumentError", other.what());
  } catch (const StateError& other) {
    raise("StateError", other.what());
  } catch (const CompileError& other) {
    raise("CompileError", other.what());
  } catch (const TraceError& other) {
    raise("TraceError", other.what());
  } catch (const OutOfMemory& other) {
    raise("OutOfMemory", other.what());
  } catch (const DeviceFault& other) {
    raise("DeviceFault", other.what(), other.status());
  } catch (const DeviceError& other) {
    raise("DeviceError", other.what(), other.status());
  }
  // The objects that the call held were dropped while it unwound.
  if (detail::this_thread_scope().running == nullptr) drop_kept();
}

}  // namespace abreast::python
