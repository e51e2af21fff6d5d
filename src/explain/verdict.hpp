#pragma once

#include "explain/findings.hpp"
#include "explain/steps.hpp"

namespace abreast::detail::explain {

/// `steps` are those of the gains' model. Weighs `abreast run` and `ab.replay` against the findings' fixes.
/// Nothing where no gain can be predicted.
std::optional<Verdict> verdict_on(const Steps& steps, const Places& places, const Gains& gains,
                                  const Diagnosis& diagnosis);

}  // namespace abreast::detail::explain
