#pragma once

#include <unistd.h>

#include <fstream>

namespace abreast::testing {

inline double resident_mib() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

}  // namespace abreast::testing
