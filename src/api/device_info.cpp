#include "abreast/device_info.hpp"

#include <fmt/core.h>

#include <ostream>

namespace abreast {

std::ostream& operator<<(std::ostream& out, const DeviceInfo& info) {
  const double gibibytes = static_cast<double>(info.memory_bytes) / (1 << 30);
  if (!info.is_gpu) return out << fmt::format("{}: {} threads, {:.0f} GiB", info.id, info.sms, gibibytes);
  return out << fmt::format(
             "{}: {}, sm_{}, {} SMs, {:.0f} GiB, {} copy engines, {} hardware queues, {} priorities, "
             "concurrent kernels: {}",
             info.id, info.name, info.compute_capability, info.sms, gibibytes, info.copy_engines,
             info.hardware_queues, info.priority_levels, info.concurrent_kernels ? "yes" : "no");
}

}  // namespace abreast
