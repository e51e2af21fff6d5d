#pragma once

#include <functional>

#include "abreast/explain.hpp"
#include "explain/cause.hpp"
#include "explain/gains.hpp"
#include "explain/note.hpp"
#include "explain/places.hpp"

namespace abreast::detail::explain {

/// What the reports need of a finding, besides its public part.
struct Grounds {
  std::size_t model = 0;
  Cause::Rank rank = Cause::Rank::on_host;
  std::size_t plain_fix_size = 0;  // the abreast call follows
  bool cheapens_launches = false;
  std::vector<Instance> instances;
};

/// What findings are ranked by. Of two that gain about the same, the cause on the GPU goes first.
inline double weight_of(const Finding& finding, const Grounds& grounds) {
  return finding.speedup.value_or(1) * (grounds.rank == Cause::Rank::on_gpu ? 1.05 : 1);
}

struct Diagnosis {
  std::vector<std::pair<Finding, Grounds>> findings;
  std::vector<Note> notes;
  bool lacks_places = false;
};

/// Tries each cause on the model's focus, and calls `between` now and then.
Diagnosis diagnose(const Model& model, const Places& places, const Gains& gains,
                   const std::function<void()>& between);

/// The place with the most of some instances' time.
struct Whereabouts {
  std::optional<std::string> location;
  std::string sentence;  // after a space; empty with no location
};
Whereabouts locate(const Case& found, const Places& places);

/// Where the program was, this long into an instance; empty where the trace does not say.
std::string place_of(const Model& model, const Places& places, const Instance& instance, Us offset);

}  // namespace abreast::detail::explain
