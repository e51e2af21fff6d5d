#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bindings/call.hpp"

namespace abreast::python {

struct ShownEffects {
  std::vector<std::string> arguments{};
  std::map<std::string, std::string> variables{};
  std::string elsewhere;
  bool is_partial = false;
};

/// For a Numba kernel, the most that any of its builds does. Nothing where there is no build, or no PTX.
std::optional<ShownEffects> shown_effects(std::span<const LoadedKernel* const> builds);

}  // namespace abreast::python
