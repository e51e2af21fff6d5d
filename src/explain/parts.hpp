#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "explain/places.hpp"

namespace abreast::detail::explain {

/// A function or a loop's body, and which of a step's calls it makes.
struct Part {
  std::string place;  // empty for the whole step, where the trace has no source lines
  std::vector<bool> makes;
  std::vector<bool> is_called_anew{};  // where that is plain from the calls' lines
  Index calls = 0;
  Index launches = 0;
  Index obstacle = none;  // a call that cannot be replayed
  Index upload = none;    // one that can, if its data stays the same
  std::size_t depth = 0;  // how many other parts are inside it
  bool has_a_loop = false;
  std::string own_loop{};  // that repeats the step, where the part holds several steps

  double launches_a_call() const {
    return launches / std::max(1.0, static_cast<double>(std::ranges::count(is_called_anew, true)));
  }
  bool is_a_function() const { return place.find(" in ") != std::string::npos; }
};

/// The one that `ab.replay` would do most for. `step` is one step's calls.
Part part_to_replay(const Model& model, Interval step, const Places& places);

}  // namespace abreast::detail::explain
