#pragma once

#include "gate/window_graph.hpp"

namespace abreast::detail::gate {

/// Graphs that run one stream's calls in their order, on that stream. They need no PTX.
class Chains {
 public:
  Chains(Site& site, Credit& credit, Tally& tally) : site_(site), credit_(credit), tally_(tally) {}

  /// False where the calls are still to be issued. Beside other streams, long kernels are better launched in
  /// the program's order, since streams share a few hardware queues.
  bool launch(Calls calls, bool is_beside_others, Patience patience);

  void forget_memory() {
    cache_.drop_if([](const WindowGraph& each) { return each.names_memory; });
  }

 private:
  Site& site_;
  Credit& credit_;
  Tally& tally_;
  GraphCache<WindowGraph> cache_{costs::cached_chains};
  Sightings sightings_;
  GraphKey key_;
};

/// How many of these calls the next window takes. It ends before a call in the second half that is chosen by
/// its shape alone. So a loop is cut in the same places each time round, wherever it was entered.
std::size_t length_of_a_window(Calls calls);

}  // namespace abreast::detail::gate
