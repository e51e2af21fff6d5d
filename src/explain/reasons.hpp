#pragma once

#include <string>

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// Why an operation started when it did, in a sentence or two with no figures.
std::string reason_for(const Model& model, const Op& op);

/// Completes "the host ...", for an operation that waited for its launch.
std::string host_was(const Model& model, const Op& op);

}  // namespace abreast::detail::explain
