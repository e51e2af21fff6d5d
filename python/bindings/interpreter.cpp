#include "bindings/interpreter.hpp"

#include <atomic>

#include "bindings/surviving_exit.hpp"

namespace abreast::python {
namespace {

// A list with no lock, which a fork could leave held.
struct Dropped {
  PyObject* object = nullptr;
  Dropped* next = nullptr;
};
std::atomic<Dropped*> dropped = nullptr;

// Keeps a worker's Python state from task to task. Libraries keep their handles in its thread-local storage.
struct WorkerState {
  WorkerState() { PyGILState_Ensure(); }
  ~WorkerState() {
    if (!nb::is_alive()) return;
    surviving_exit([] {
      const PyGILState_STATE state = PyGILState_Ensure();
      PyGILState_Release(PyGILState_LOCKED);
      PyGILState_Release(state);
    });
  }
};

}  // namespace

Kept keep(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* done) {
            auto* entry = new Dropped{done, dropped.load()};
            while (!dropped.compare_exchange_weak(entry->next, entry)) {
            }
          }};
}

void drop_kept() noexcept {
  if (dropped.load(std::memory_order_relaxed) == nullptr) return;
  const nb::error_scope pending;
  while (Dropped* next = dropped.exchange(nullptr)) {
    while (next != nullptr) {
      const std::unique_ptr<Dropped> entry(next);
      next = entry->next;
      surviving_exit([&] { Py_DECREF(entry->object); });
    }
  }
}

Gil::Gil() noexcept {
  if (!nb::is_alive()) sleep_for_good();
  const bool is_new = PyGILState_GetThisThreadState() == nullptr;
  state_ = surviving_exit([] { return PyGILState_Ensure(); });
  if (is_new) {
    [[maybe_unused]] thread_local const WorkerState kept;
  }
}

void restore_thread(PyThreadState* state) noexcept {
  surviving_exit([&] { PyEval_RestoreThread(state); });
}

nb::object call_user(nb::handle callable, nb::handle arguments) {
  PyObject* result = surviving_exit([&] { return PyObject_CallObject(callable.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object call_user_with(nb::handle callable, nb::handle argument) {
  PyObject* result = surviving_exit([&] { return PyObject_CallOneArg(callable.ptr(), argument.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::handle Import::get() {
  if (found_ == nullptr) found_ = nb::getattr(nb::module_::import_(module_), name_).release().ptr();
  return found_;
}

}  // namespace abreast::python
