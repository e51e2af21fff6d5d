#pragma once

// What a structured grid comes to for one rank. It needs no device and no MPI.

#include "abreast/detail/exchange.hpp"

namespace abreast::detail::halo {

/// A halo that is made from lists has only those.
struct GridShare {
  HaloLists send{};
  HaloLists receive{};
  GridPart part{};
  // Around the cells of those lists: at most one for each side of each axis.
  std::vector<GridBox> sent{};
  std::vector<GridBox> received{};
  std::uint32_t digest = 0;  // of the whole grid
};

/// Throws ArgumentError.
GridShare share_of(const Grid& grid, int rank, int ranks);

}  // namespace abreast::detail::halo
