#include "device/host_memory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "abreast/error.hpp"

namespace abreast::detail {

std::size_t host_memory_bytes() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

void check_host_memory_fits(std::size_t bytes) {
  // Asking the system costs more than a small allocation does.
  if (bytes < (std::size_t{1} << 26) || bytes <= host_memory_bytes()) return;
  throw OutOfMemory(fmt::format(
      "{} bytes of host memory were asked for, and the machine has {}. Work on the data in parts.", bytes,
      host_memory_bytes()));
}

}  // namespace abreast::detail
