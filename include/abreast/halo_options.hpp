#pragma once

// The types of halo.hpp that need no MPI.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "abreast/runtime.hpp"

namespace abreast {

/// Nodes' indices, for each neighbour's rank.
using HaloLists = std::map<int, std::vector<std::int64_t>>;

/// What carries a halo's messages, fastest first.
enum class HaloTransport : std::uint8_t {
  best,            ///< The one that ABREAST_HALO_TRANSPORT names, else the first that every rank has.
  nccl,            ///< From GPU to GPU, with no work on the host.
  cuda_aware_mpi,  ///< MPI is given the GPU's memory.
  staged,          ///< Through pinned memory, which any MPI takes.
};

struct HaloOptions {
  std::optional<Runtime> runtime{};  ///< Else the default one.
  /// An exchange that waits this long for other ranks ends the job.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
  HaloTransport transport = HaloTransport::best;
};

/// A structured grid of one to three axes, whose last varies fastest in memory. Where one value is given in
/// place of one for each axis, it holds for all.
struct Grid {
  std::vector<std::int64_t> shape;      ///< The cells of the whole grid, without ghosts.
  std::vector<std::int64_t> ghosts{1};  ///< The layers of them on each side of a rank's cells.
  std::vector<bool> periodic{false};
  bool corners = true;                ///< Whether cells that are ghosts along several axes are filled too.
  std::vector<std::int64_t> ranks{};  ///< Along each axis. By default, so that the fewest cells are sent.
};

/// The cells from `first` up to `last` along each axis.
struct GridBox {
  std::vector<std::int64_t> first;
  std::vector<std::int64_t> last;

  friend bool operator==(const GridBox&, const GridBox&) = default;
};

/// One rank's part of a Grid. All boxes but `place` are in this rank's arrays.
struct GridPart {
  std::vector<std::int64_t> shape;        ///< Of this rank's arrays, with their ghosts.
  std::vector<std::int64_t> ranks;        ///< Along each axis.
  std::vector<std::int64_t> coordinates;  ///< This rank's place among them, as MPI_Cart_coords gives it.
  GridBox owned;
  GridBox place;               ///< Where the owned cells lie in the whole grid.
  GridBox interior;            ///< The owned cells that are out of the ghosts' reach. It may be empty.
  std::vector<GridBox> edges;  ///< The other owned cells, each once. None is empty.
};

}  // namespace abreast
