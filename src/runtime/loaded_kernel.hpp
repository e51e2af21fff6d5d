#pragma once

#include <array>
#include <vector>

#include "device/module.hpp"
#include "schedule/access.hpp"
#include "schedule/durations.hpp"

namespace abreast::detail {

class Core;

/// The runtime's record of a kernel. It lives as long as the runtime.
struct LoadedKernel {
  Core* core = nullptr;
  const DeviceKernel* device = nullptr;
  const Module* module = nullptr;  // where its source's variables are
  std::vector<Access> variables{};
  std::array<Durations, 2> durations{};  // of wide and of narrow grids

  const std::string& name() const { return device->description.name; }
};

}  // namespace abreast::detail
