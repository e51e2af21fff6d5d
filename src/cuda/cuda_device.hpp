#pragma once

#include <memory>

#include "device/device.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::cuda {

/// `driver` must outlive the device. With no private context, it works in the primary one.
std::unique_ptr<Device> open_device(const Driver& driver, int ordinal, CUcontext private_context = nullptr);

/// The ranks on a node take its GPUs in turn. Where the driver shows none, it is 0, and opening that says
/// why.
int gpu_for_rank(const Driver& driver, int local_rank);

}  // namespace abreast::detail::cuda
