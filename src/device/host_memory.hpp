#pragma once

#include <cstddef>

namespace abreast::detail {

std::size_t host_memory_bytes();

/// Throws OutOfMemory for more than the machine has, which Linux might grant and then kill the process for.
void check_host_memory_fits(std::size_t bytes);

}  // namespace abreast::detail
