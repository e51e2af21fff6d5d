#pragma once

#include <memory>

#include "device/device.hpp"

namespace abreast::detail::cpu {

std::unique_ptr<Device> open_device();

}  // namespace abreast::detail::cpu
