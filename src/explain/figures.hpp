#pragma once

#include <algorithm>

#include "abreast/explain.hpp"
#include "explain/model.hpp"

namespace abreast::detail::explain {

/// The time covered by stretches that come in the order of their starts.
struct Union {
  Us length = 0;
  Us until = 0;

  void add(Us start, Us end) {
    length += std::max(0.0, end - std::max(start, until));
    until = std::max(until, end);
  }
};

/// The value that so many tenths of them are below. There must be one.
template <class Value>
Value decile(std::vector<Value> values, int tenths) {
  const auto place = values.begin() + std::ssize(values) * tenths / 10;
  std::ranges::nth_element(values, place);
  return *place;
}

DeviceFigures figures_of(const Model& model, Interval part);

/// The time in which communication kernels ran, and no other kernel.
Us exposed_communication(const Model& model, Interval part);

}  // namespace abreast::detail::explain
