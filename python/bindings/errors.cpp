#include "bindings/errors.hpp"

#include <array>

#include "front/core.hpp"

namespace abreast::python {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 1> python_words{{{"abreast::", "ab."}}};
constexpr std::array<const char*, detail::Described::other> error_types{
    "ArgumentError", "StateError",  "CompileError", "OutOfMemory",
    "DeviceFault",   "DeviceError", "TaskError",    "TraceError"};

Import make_error{"abreast._errors", "from_runtime"};

void raise(nb::handle exception) { PyErr_SetObject(exception.type().ptr(), exception.ptr()); }

// A task's own exception is raised as it is.
Kept exception_behind(const TaskError& error) try {
  std::rethrow_exception(error.cause());
} catch (const RaisedInTask& cause) {
  return cause.take();
} catch (...) {
  return nullptr;
}

}  // namespace

const detail::Spellings in_python{python_words, "Convert it with astype(\"{}\")."};

RaisedInTask::RaisedInTask(const nb::python_error& error)
    : std::runtime_error(error.what()), exception_(std::make_shared<Kept>(keep(error.value()))) {}

void set_python_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const detail::Interrupted&) {  // NOLINT(bugprone-empty-catch): the signal's handler has set it
  } catch (const RaisedInTask& raised) {
    raise(raised.take().get());
  } catch (const Error& ours) {
    const auto [kind, message, status] = detail::describe(ours, in_python);
    if (kind == detail::Described::other) throw;
    const Kept own =
        kind == detail::Described::task ? exception_behind(static_cast<const TaskError&>(ours)) : nullptr;
    // A compiler's log may quote bytes that are not UTF-8.
    raise(own ? nb::borrow(own.get())
              : make_error(error_types[kind], nb::bytes(message.data(), message.size()), status));
  }
  // The objects that the call held were dropped while it unwound.
  if (detail::this_thread_scope().running == nullptr) drop_kept();
}

}  // namespace abreast::python
