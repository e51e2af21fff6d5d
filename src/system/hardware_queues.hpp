#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace abreast::detail {

/// The driver does not report their number, but reads this variable when it starts.
inline constexpr const char* queues_variable = "CUDA_DEVICE_MAX_CONNECTIONS";

/// `setting` is empty where that is not set.
inline std::uint32_t hardware_queues_for(const std::string& setting) {
  const long asked = std::strtol(setting.c_str(), nullptr, 10);
  return asked < 1 ? 8 : static_cast<std::uint32_t>(std::min(asked, 32L));
}

}  // namespace abreast::detail
