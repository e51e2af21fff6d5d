#pragma once

#include <memory>

#include "device/device.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::cuda {

/// `driver` must outlive the device.
std::unique_ptr<Device> open_device(const Driver& driver, int ordinal);

/// The ranks on a node take its GPUs in turn. Where the driver shows none, it is 0, and opening that says
/// why.
int gpu_for_rank(const Driver& driver, int local_rank);

}  // namespace abreast::detail::cuda
