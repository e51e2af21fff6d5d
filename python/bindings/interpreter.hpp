#pragma once

// Python's lock and its references, as the runtime's threads and destructors may use them.

#include <nanobind/nanobind.h>

#include <memory>

namespace abreast::python {

namespace nb = nanobind;

/// A reference that may be dropped on any thread and under any lock: the object waits for `drop_kept`.
using Kept = std::shared_ptr<PyObject>;

Kept keep(nb::handle object);
void drop_kept() noexcept;

/// Holds the GIL on any thread. Once Python is exiting, the thread sleeps for good, as a daemon would.
class Gil {
 public:
  Gil() noexcept;
  ~Gil() { PyGILState_Release(state_); }
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;

 private:
  PyGILState_STATE state_ = PyGILState_LOCKED;
};

void restore_thread(PyThreadState* state) noexcept;

/// Calls `callable(*arguments)`. Throws nb::python_error.
nb::object call_user(nb::handle callable, nb::handle arguments);

/// The same with one argument, and no tuple.
nb::object call_user_with(nb::handle callable, nb::handle argument);

/// As nb::cast, without its searches for the type and for an object that holds the value already.
template <class Value>
nb::object new_object(Value value) {
  static const nb::handle type = nb::type<Value>();
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<Value>(object)) Value(std::move(value));
  nb::inst_mark_ready(object);
  return object;
}

/// A name in the package's Python half, found on first use. A static's own guard could deadlock with the GIL.
class Import {
 public:
  constexpr Import(const char* module, const char* name) : module_(module), name_(name) {}

  nb::handle get();

  template <class... Arguments>
  nb::object operator()(Arguments&&... arguments) {
    return call_user(get(), nb::make_tuple(std::forward<Arguments>(arguments)...));
  }

 private:
  const char* module_;
  const char* name_;
  PyObject* found_ = nullptr;
};

}  // namespace abreast::python
