#pragma once

// What a halo's lists of indices come to. It needs no device and no MPI.

#include "abreast/detail/exchange.hpp"

namespace abreast::detail::halo {

using Indices = std::vector<std::int64_t>;

/// The numbers from `first` up to `last`.
struct Stretch {
  std::size_t first = 0;
  std::size_t last = 0;

  friend bool operator==(Stretch, Stretch) = default;
};

/// The nodes that are sent, or those that are received.
struct Side {
  /// Each task declares this many stretches at most, which bounds its cost.
  static constexpr std::size_t max_stretches = 16;

  /// The lists hold no negative index.
  explicit Side(const HaloLists& lists);

  Indices nodes;  // neighbour by neighbour, as they lie in a buffer
  std::vector<std::pair<int, Stretch>> neighbours;
  /// They cover the nodes, and leave out the largest gaps.
  std::vector<Stretch> stretches;
  /// The nodes are consecutive, so they lie in an array as they do in a buffer.
  bool is_one_run = false;
  /// So are those of each neighbour.
  bool has_a_run_for_each = true;

  /// Each node once. Its places in a buffer are those of `places` from its start up to the next one.
  Indices distinct;
  Indices starts;
  Indices places;
};

/// Empty where one rank's lists could be right.
std::string problem_with(const HaloLists& send, const HaloLists& receive, int ranks);

}  // namespace abreast::detail::halo
