#pragma once

#include <vector>

#include "abreast/profile.hpp"
#include "profile/task_log.hpp"
#include "trace/spool_reader.hpp"

namespace abreast::detail::profile {

/// Finds each task's operations, and gives those the task's name, site and dependencies.
std::vector<TaskTimes> attribute(const TaskLog& log, trace::Spooled& spooled);

}  // namespace abreast::detail::profile
