#pragma once

#include "gate/footprint.hpp"
#include "gate/studies.hpp"

namespace abreast::detail::gate {

/// Graphs in which a window's kernels overlap, or are batched or fused, as far as their PTX allows.
class Rearrangements {
 public:
  Rearrangements(Site& site, Studies& studies, Credit& credit, Tally& tally)
      : site_(site), studies_(studies), credit_(credit), tally_(tally), footprint_(site.context.driver) {}

  /// False where the calls are still to be issued.
  bool launch(Calls calls, Patience patience);

  /// Whether the last windows had independent work, of which a longer one would have more.
  bool wants_wide_windows() const { return wide_windows_left_ != 0; }

  /// Has its PTX read in the background, and takes up the result when it is there.
  void study(SeenKernel& kernel);

  void forget(calls::Changes changes, void* object);

 private:
  struct Entry : WindowGraph {
    float plain_us = 0;  // what the window would take without it
    bool is_wide = false;
    bool overlaps = false;
    std::vector<Fusion> awaited;
  };
  struct Compiled {
    Fusion fusion;
    std::future<std::string> compiling;
    bool is_loaded = false;
  };

  bool is_ready_for(Calls calls, Patience patience);
  void time_again_if_due(const Held& call);
  void settle(SeenKernel& kernel, Patience patience);
  std::string load_twin(SeenKernel& kernel);
  bool is_worth_examining(Calls calls, bool has_come_back) const;
  std::shared_ptr<Entry> examine(Calls calls, bool has_come_back, Patience patience);
  Compiled& compiled(const Fusion& fusion);
  bool load(std::span<const Fusion> fusions);
  bool is_overdue(const Entry& entry);

  Site& site_;
  Studies& studies_;
  Credit& credit_;
  Tally& tally_;
  Footprint footprint_;
  std::vector<cuda::OwnedModule> twins_;  // kernels outlast the site
  std::list<Compiled> fusions_;
  GraphCache<Entry> cache_{costs::cached_rearrangements};
  Sightings sightings_;
  CUstream last_stream_ = nullptr;
  int wide_windows_left_ = 0;
  int examined_in_vain_ = 0;  // new windows, since one came back or got a graph
};

}  // namespace abreast::detail::gate
