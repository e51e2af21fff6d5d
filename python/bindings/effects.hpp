#pragma once

#include <map>
#include <optional>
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

/// Nothing for a kernel with no PTX.
std::optional<ShownEffects> shown_effects(const LoadedKernel& kernel);

}  // namespace abreast::python
