#pragma once

#include <span>

#include "device/device.hpp"
#include "profile/task_log.hpp"

namespace abreast::detail::profile {

/// Writes for the CPU device what CUPTI gives for a GPU, and ends the spool.
void spool_cpu_work(const DeviceInfo& device, const TaskLog& log, std::span<const StepTime> times,
                    recorder::SpoolWriter& spool);

}  // namespace abreast::detail::profile
