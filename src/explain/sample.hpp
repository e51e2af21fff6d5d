#pragma once

#include "explain/steps.hpp"

namespace abreast::detail::explain {

/// A model with this many operations is built without its edges, since a sample of it may do.
inline constexpr std::size_t many_operations = 40'000;

/// A model of some of the focus's steps that went at the pace of the whole, and so have its gains.
std::optional<Model> sample_of(const Model& model, const Steps& steps);

/// For a model that was built without them, and has no sample.
void add_edges(Model& model);

}  // namespace abreast::detail::explain
