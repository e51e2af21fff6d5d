#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/core.hpp"

namespace abreast::detail {

/// Each device has one Core, which is never destroyed: static arrays and detached threads may outlive main.
Core& default_core();
Core& core_for(std::string_view device);
std::vector<Core*> started_cores();

}  // namespace abreast::detail
