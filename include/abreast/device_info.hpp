#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

#include "abreast/dim3.hpp"

namespace abreast {

/// A device's attributes.
struct DeviceInfo {
  std::string id;  ///< "cuda:0" or "cpu".
  std::string name;
  bool is_gpu = false;
  int compute_capability = 0;  ///< 90 for 9.0; 0 on the CPU device.
  int driver_version = 0;      ///< 13000 for CUDA 13.0; 0 on the CPU device.
  std::uint32_t sms = 0;       ///< On the CPU device, its worker threads.
  std::uint32_t max_threads_per_sm = 0;
  std::uint32_t max_threads_per_block = 0;
  Dim3 max_block;
  Dim3 max_grid;
  std::uint32_t max_shared_bytes = 0;  ///< For one block, static and dynamic together.
  std::size_t memory_bytes = 0;
  bool concurrent_kernels = false;
  std::uint32_t copy_engines = 0;
  std::uint32_t hardware_queues = 0;  ///< What all streams share; 0 on the CPU device.
  std::uint32_t priority_levels = 0;  ///< Of streams; 0 on the CPU device.
  /// float32's rate over float64's; 0 on the CPU device.
  std::uint32_t float64_slowdown = 0;
};

std::ostream& operator<<(std::ostream& out, const DeviceInfo& info);

}  // namespace abreast
