#pragma once

#include <string>

#include "explain/gains.hpp"
#include "explain/places.hpp"
#include "explain/steps.hpp"

namespace abreast::detail::explain {

struct ReplayAdvice {
  double gain = 1;
  std::optional<std::string> location;  // of the function, or of the loop whose body must become one
  std::string text;
  bool needs_changes = false;  // besides the decorator
};

/// Where `@ab.replay` would gain most. Nothing for a program that it cannot be used in.
std::optional<ReplayAdvice> advice_on_replay(const Model& model, const Steps& steps, const Places& places,
                                             const Gains& gains);

}  // namespace abreast::detail::explain
