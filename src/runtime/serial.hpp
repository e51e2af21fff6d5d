#pragma once

#include <span>

#include "runtime/request.hpp"
#include "runtime/scope.hpp"

namespace abreast::detail {

/// Submission under ABREAST_SERIAL: each task has finished before the next starts, on any thread. Throws
/// DeviceFault at the task that faults, and ArgumentError at one that changes an array which it only reads.
TaskId run_each_alone(Core& core, const Scope& scope, std::span<Request> requests);

}  // namespace abreast::detail
