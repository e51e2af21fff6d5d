#pragma once

#include <functional>

#include "abreast/explain.hpp"
#include "explain/cause.hpp"
#include "explain/note.hpp"
#include "explain/places.hpp"

namespace abreast::detail::explain {

/// What the reports need of a finding, besides its public part.
struct Grounds {
  std::size_t model = 0;
  Cause::Rank rank = Cause::Rank::on_host;
  std::size_t plain_fix_size = 0;  // the abreast call follows
  std::vector<Instance> instances;
};

struct Diagnosis {
  std::vector<std::pair<Finding, Grounds>> findings;
  std::vector<Note> notes;
  bool lacks_places = false;
};

/// Tries each cause on the model's focus, and calls `between` now and then.
Diagnosis diagnose(const Model& model, const Places& places, const std::function<void()>& between);

/// Where the program was, this long into an instance; empty where the trace does not say.
std::string place_of(const Model& model, const Places& places, const Instance& instance, Us offset);

}  // namespace abreast::detail::explain
