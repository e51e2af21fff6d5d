#pragma once

#include <memory>

#include "device/device.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::cuda {

/// `driver` must outlive the device.
std::unique_ptr<Device> open_device(const Driver& driver, int ordinal);

}  // namespace abreast::detail::cuda
