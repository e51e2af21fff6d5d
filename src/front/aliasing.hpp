#pragma once

#include <vector>

#include "front/recording.hpp"
#include "replay/graph_cache.hpp"

namespace abreast::detail {

/// How a recording's Params may overlap each other and its other memory.
class Aliasing {
 public:
  explicit Aliasing(const Recording& recording);

  /// Two sets of values with equal keys give the tasks the same dependencies.
  GraphKey key(const Bindings& bindings) const;

  /// Those that the other memory names.
  std::span<const Stream> streams() const { return streams_; }

 private:
  Core& core_;
  std::vector<Range> fixed_;  // sorted and disjoint: the memory that no Param gives
  std::vector<Stream> streams_;
  std::vector<bool> copied_;  // for each Param: a copy uses it, and a graph's copies cannot be changed
};

}  // namespace abreast::detail
