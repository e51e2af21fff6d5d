#pragma once

#include <exception>
#include <stdexcept>

#include "bindings/interpreter.hpp"
#include "front/wording.hpp"

namespace abreast::python {

extern const detail::Spellings in_python;

/// What a task's Python function raised. Unlike nb::python_error, it can be read and dropped without the GIL.
class RaisedInTask : public std::runtime_error {
 public:
  explicit RaisedInTask(const nb::python_error& error);

  /// Gives the exception once. Its traceback then leads to the user's frames, and so to a cycle through the
  /// Task.
  Kept take() const { return std::move(*exception_); }

 private:
  std::shared_ptr<Kept> exception_;
};

/// Sets Python's exception for one of the runtime's, and throws any other again.
void set_python_error(const std::exception_ptr& error);

/// Runs a function that fills a type's slot directly.
template <class Function>
PyObject* as_slot(const Function& function) noexcept {
  try {
    try {
      return function().release().ptr();
    } catch (...) {
      set_python_error(std::current_exception());
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
  return nullptr;
}

}  // namespace abreast::python
