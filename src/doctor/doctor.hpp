#pragma once

#include <string>
#include <vector>

#include "abreast/runtime.hpp"

namespace abreast::detail::doctor {

struct Check {
  std::string subject;
  std::string found;
  std::string fix{};  // empty where nothing is in the way
};
using Checks = std::vector<Check>;

struct Section {
  std::string heading;
  Checks checks;
};

/// What this machine can overlap, and what is in the way. It starts a runtime on each GPU.
std::vector<Section> examine_machine();

/// NVIDIA's libraries and headers, for a driver of that version, or 0 for none.
Checks check_libraries(int driver, bool has_gpu);
Checks check_attributes(const Runtime& gpu);
Checks check_settings();

/// Runs kernels for about 50 ms in all. Throws what the runtime does.
Checks test_overlap(const Runtime& runtime);

}  // namespace abreast::detail::doctor
