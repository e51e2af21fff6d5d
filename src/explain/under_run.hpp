#pragma once

#include "explain/gains.hpp"

namespace abreast::detail::explain {

/// What `abreast run` would gain. Nothing for a program that it would leave alone.
std::optional<double> gain_under_run(const Model& model, const Gains& gains);

}  // namespace abreast::detail::explain
