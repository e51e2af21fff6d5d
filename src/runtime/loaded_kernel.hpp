#pragma once

#include <array>
#include <optional>
#include <string>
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
  // Where another library loaded the kernel and may change its variables: our build of the same source.
  const Module* twin = nullptr;

  // For a kernel from another language, whose arguments are spread over several parameters each.
  std::string own_name{};
  std::optional<Signature> own_signature{};  // with the signs that PTX leaves out
  std::vector<std::uint16_t> argument_of_parameter{};

  const Signature& signature() const {
    return own_signature ? *own_signature : device->description.signature;
  }
  const std::string& name() const { return own_name.empty() ? device->description.name : own_name; }
};

}  // namespace abreast::detail
