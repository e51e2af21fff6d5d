#pragma once

#include <functional>

#include "front/requests.hpp"

namespace abreast::detail {

/// Under ABREAST_SERIAL, runs a task that claims to use only parts of its arrays. `run` submits a request and
/// waits. Throws ArgumentError, after the task has run, where it wrote outside them, or its results depend on
/// what lies there.
TaskId run_checking_parts(Core& core, Request& request, const std::function<TaskId(Request&)>& run);

}  // namespace abreast::detail
