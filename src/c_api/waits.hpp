#pragma once

#include "abreast/abreast.h"
#include "abreast/task.hpp"

namespace abreast::detail::c {

/// Writes nothing to null.
void write_task(abreast_task* out, const Task& task);

}  // namespace abreast::detail::c
