#pragma once

#include "abreast/explain.hpp"
#include "explain/places.hpp"

namespace abreast::detail::explain {

/// What the host spent its time on while the GPU worked on `whole`, before the focus and after it.
std::vector<OneOffCost> one_off_costs_in(const Model& model, Interval whole, const Places& places);

}  // namespace abreast::detail::explain
