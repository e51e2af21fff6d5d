#pragma once

#include <vector>

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// The run of calls that a program's main loop repeats.
struct Steps {
  std::vector<Index> starts;  // each step's first call. Other calls may come between two steps
  Index calls = 0;            // in a step. The last one may lack those after the trace's last launch
  Interval ops;               // from the first step's to the last one's

  bool are_found() const { return !starts.empty(); }
  std::size_t count_in_focus(const Model& model) const;
};

/// In the focus. There are none unless three or more of them hold half of its operations, by number and by
/// their kernels' time. Another loop before or after those is taken instead if it lasts longer.
Steps find_steps(const Model& model);

}  // namespace abreast::detail::explain
