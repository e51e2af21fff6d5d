#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

namespace abreast {

/// The base of everything that abreast throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A wrong argument, launch shape, slice, name or setting. Nothing was submitted.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A call that is not allowed where it was made, such as a wait inside a host task.
class StateError : public Error {
 public:
  using Error::Error;
};

/// Kernel source or PTX that does not compile. The message holds the compiler's log.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// An allocation that does not fit.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A driver, library or compiler that is missing, or a call to one that failed.
class DeviceError : public Error {
 public:
  explicit DeviceError(const std::string& message, int status = 0) : Error(message), status_(status) {}

  /// The library's own status code, such as a CUresult; 0 where there is none.
  int status() const noexcept { return status_; }

 private:
  int status_;
};

/// A fault that killed the device's context. Every later call on that runtime throws it again.
class DeviceFault : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// A file that cannot be read as a trace. The message names it, and says what to do.
class TraceError : public Error {
 public:
  using Error::Error;
};

/// A task that failed after it was submitted. The message names it.
class TaskError : public Error {
 public:
  TaskError(const std::string& message, std::exception_ptr cause)
      : Error(message), cause_(std::move(cause)) {}  // NOLINT(bugprone-throw-keyword-missing)

  /// What the task threw.
  const std::exception_ptr& cause() const noexcept { return cause_; }

 private:
  std::exception_ptr cause_;
};

}  // namespace abreast
