#include "halo/grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "abreast/error.hpp"
#include "halo/call_log.hpp"

namespace abreast::detail::halo {
namespace {

using Numbers = std::vector<std::int64_t>;

constexpr std::int64_t longest_axis = std::int64_t{1} << 40;
constexpr double most_ghosts = 1 << 28;

// Cells that one rank holds along an axis, and that one rank owns. Places are in their arrays.
struct Span {
  std::int64_t holder = 0;
  std::int64_t held_at = 0;
  std::int64_t owner = 0;
  std::int64_t owned_at = 0;
  std::int64_t cells = 0;
  int side = 0;  // -1 or 1 where they are the holder's ghosts
};

struct GridAxis {
  std::int64_t cells = 0;
  std::int64_t ghosts = 0;
  bool is_periodic = false;
  std::int64_t ranks = 1;

  // The first ranks have one more cell, where they do not divide evenly.
  std::int64_t start_of(std::int64_t rank) const {
    return cells / ranks * rank + std::min(rank, cells % ranks);
  }

  std::int64_t owner_of(std::int64_t cell) const {
    const std::int64_t larger = cells % ranks;
    return cell < start_of(larger) ? cell / (cells / ranks + 1) : (cell - larger) / (cells / ranks);
  }

  // Ghosts may reach past a neighbour, and round a periodic axis more than once.
  std::vector<Span> spans_held_by(std::int64_t holder) const {
    const std::int64_t first = start_of(holder);
    const std::int64_t last = start_of(holder + 1);
    const std::int64_t end = is_periodic ? last + ghosts : std::min(last + ghosts, cells);
    std::vector<Span> spans;
    for (std::int64_t at = is_periodic ? first - ghosts : std::max<std::int64_t>(first - ghosts, 0); at < end;
         at += spans.back().cells) {
      const std::int64_t cell = (at % cells + cells) % cells;
      const std::int64_t owner = owner_of(cell);
      spans.push_back({holder, at - first + ghosts, owner, cell - start_of(owner) + ghosts,
                       std::min(start_of(owner + 1) - cell, end - at),
                       static_cast<int>(at >= last) - static_cast<int>(at < first)});
    }
    return spans;
  }

  std::vector<Span> spans_owned_by(std::int64_t owner) const {
    std::vector<Span> spans;
    for (std::int64_t holder = 0; holder < ranks; ++holder) {
      for (const Span& span : spans_held_by(holder)) {
        if (span.owner == owner) spans.push_back(span);
      }
    }
    return spans;
  }
};

using GridAxes = std::vector<GridAxis>;

template <class Value>
Value along(std::size_t axis, const std::vector<Value>& given, std::size_t axes, const char* name) {
  if (given.size() == 1 || given.size() == axes) return given[given.size() == 1 ? 0 : axis];
  throw ArgumentError(fmt::format("{} has {} values, but the grid has {} axes. Give one, or one for each.",
                                  name, given.size(), axes));
}

GridAxes checked_axes(const Grid& grid) {
  const std::size_t count = grid.shape.size();
  if (count < 1 || count > 3)
    throw ArgumentError(fmt::format(
        "the grid has {} axes. Give 1 to 3; the axes of a cell's own values are not among them.", count));
  GridAxes axes;
  for (std::size_t axis = 0; axis < count; ++axis) {
    const GridAxis& made =
        axes.emplace_back(GridAxis{grid.shape[axis], along(axis, grid.ghosts, count, "ghosts"),
                                   along(axis, grid.periodic, count, "periodic")});
    if (made.cells < 1 || made.cells > longest_axis || made.ghosts < 0 || made.ghosts > longest_axis)
      throw ArgumentError(fmt::format(
          "axis {} has {} cells and {} layers of ghosts. Give 1 to 2^40 cells, and 0 or more layers.", axis,
          made.cells, made.ghosts));
  }
  return axes;
}

// The cells that would cross between ranks. Each cut counts a little, so that an axis with no ghosts is not
// cut for nothing.
double cost_of(const GridAxes& axes) {
  double cost = 0;
  for (const GridAxis& axis : axes) {
    const std::int64_t cuts = axis.ranks - (axis.is_periodic && axis.ranks > 1 ? 0 : 1);
    cost += static_cast<double>(cuts) * (static_cast<double>(axis.ghosts) + 1e-3) /
            static_cast<double>(axis.cells);
  }
  return cost;
}

// Of equal ways, the first axes get the most ranks, since their faces lie together in memory.
void find_cheapest(GridAxes& trial, std::size_t axis, std::int64_t ranks, std::optional<GridAxes>& best) {
  if (axis == trial.size()) {
    if (ranks == 1 && (!best || cost_of(trial) < cost_of(*best) * (1 - 1e-9))) best = trial;
    return;
  }
  for (std::int64_t count = std::min(ranks, trial[axis].cells); count > 0; --count) {
    trial[axis].ranks = count;
    if (ranks % count == 0) find_cheapest(trial, axis + 1, ranks / count, best);
  }
}

GridAxes shared_out(const Grid& grid, int ranks) {
  GridAxes axes = checked_axes(grid);
  if (grid.ranks.empty()) {
    std::optional<GridAxes> best;
    find_cheapest(axes, 0, ranks, best);
    if (best) return *best;
    throw ArgumentError(fmt::format("a grid of {} cannot be cut into {} boxes. Use another number of ranks.",
                                    fmt::join(grid.shape, " x "), ranks));
  }
  double product = grid.ranks.size() == axes.size() ? 1 : 0;
  for (std::size_t axis = 0; axis < axes.size() && product != 0; ++axis) {
    axes[axis].ranks = grid.ranks[axis];
    product *= grid.ranks[axis] < 1 || grid.ranks[axis] > axes[axis].cells
                   ? 0
                   : static_cast<double>(grid.ranks[axis]);
  }
  if (product == ranks) return axes;
  throw ArgumentError(
      fmt::format("ranks is ({}), for a grid of {}. Give a number for each axis, from 1 to its cells, whose "
                  "product is {}.",
                  fmt::join(grid.ranks, ", "), fmt::join(grid.shape, " x "), ranks));
}

bool is_empty(const GridBox& box) { return !std::ranges::equal(box.first, box.last, std::less()); }

// The edges are peeled off axis by axis.
void find_edges(const GridAxes& axes, GridPart& part) {
  part.interior = part.owned;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    GridBox low = part.interior;
    GridBox high = part.interior;
    std::int64_t& first = part.interior.first[axis];
    std::int64_t& last = part.interior.last[axis];
    low.last[axis] = first = std::min(first + axes[axis].ghosts, last);
    high.first[axis] = last = std::max(last - axes[axis].ghosts, first);
    for (GridBox* edge : {&low, &high}) {
      if (!is_empty(*edge)) part.edges.push_back(std::move(*edge));
    }
  }
}

GridPart part_for(const GridAxes& axes, int rank) {
  GridPart part;
  part.coordinates.resize(axes.size());
  for (std::size_t axis = axes.size(); axis-- > 0; rank /= static_cast<int>(axes[axis].ranks))
    part.coordinates[axis] = rank % axes[axis].ranks;
  double all = 1;
  double owned = 1;
  for (auto at = part.coordinates.begin(); const GridAxis& axis : axes) {
    part.place.first.push_back(axis.start_of(*at));
    part.place.last.push_back(axis.start_of(*at++ + 1));
    const std::int64_t cells = part.place.last.back() - part.place.first.back();
    part.owned.first.push_back(axis.ghosts);
    part.owned.last.push_back(axis.ghosts + cells);
    part.shape.push_back(cells + 2 * axis.ghosts);
    part.ranks.push_back(axis.ranks);
    all *= static_cast<double>(part.shape.back());
    owned *= static_cast<double>(cells);
  }
  if (all - owned > most_ghosts || all > static_cast<double>(longest_axis))
    throw ArgumentError(
        fmt::format("its part would be {} with its ghosts. A rank may have 2^40 cells, of which 2^28 are "
                    "ghosts. Use more "
                    "ranks, or fewer layers.",
                    fmt::join(part.shape, " x ")));
  find_edges(axes, part);
  return part;
}

void add_cells(const GridBox& box, const Numbers& shape, std::size_t axis, std::int64_t outer,
               Numbers& list) {
  if (axis == shape.size()) return list.push_back(outer);
  for (std::int64_t at = box.first[axis]; at < box.last[axis]; ++at)
    add_cells(box, shape, axis + 1, outer * shape[axis] + at, list);
}

// Each choice of one span along each axis is a box. Both ends of a message meet its boxes in the same order.
class Lister {
 public:
  Lister(const GridAxes& axes, const GridPart& part, bool corners, bool sends)
      : part_(part), corners_(corners), sends_(sends) {
    for (auto at = part.coordinates.begin(); const GridAxis& axis : axes)
      spans_.push_back(sends ? axis.spans_owned_by(*at++) : axis.spans_held_by(*at++));
  }

  void list(HaloLists& lists, std::vector<GridBox>& bounds) {
    choose(lists);
    for (auto& [face, box] : faces_) bounds.push_back(std::move(box));
  }

 private:
  void choose(HaloLists& lists) {
    if (chosen_.size() == spans_.size()) return add_box(lists);
    for (const Span& span : spans_[chosen_.size()]) {
      chosen_.push_back(span);
      choose(lists);
      chosen_.pop_back();
    }
  }

  void add_box(HaloLists& lists) {
    const auto is_ghost = [](const Span& span) { return span.side != 0; };
    const auto ghostly_axes = std::ranges::count_if(chosen_, is_ghost);
    if (ghostly_axes == 0 || (ghostly_axes > 1 && !corners_)) return;
    GridBox box;
    std::int64_t peer = 0;
    for (auto ranks = part_.ranks.begin(); const Span& span : chosen_) {
      peer = peer * *ranks++ + (sends_ ? span.holder : span.owner);
      box.first.push_back(sends_ ? span.owned_at : span.held_at);
      box.last.push_back(box.first.back() + span.cells);
    }
    add_cells(box, part_.shape, 0, 0, lists[static_cast<int>(peer)]);
    const auto outermost = std::ranges::find_if(chosen_, is_ghost);
    GridBox& face = faces_.try_emplace({outermost - chosen_.begin(), outermost->side}, box).first->second;
    std::ranges::transform(face.first, box.first, face.first.begin(), std::ranges::min);
    std::ranges::transform(face.last, box.last, face.last.begin(), std::ranges::max);
  }

  const GridPart& part_;
  bool corners_;
  bool sends_;
  std::vector<std::vector<Span>> spans_;  // by axis
  std::vector<Span> chosen_;
  std::map<std::pair<std::ptrdiff_t, int>, GridBox> faces_;
};

}  // namespace

GridShare share_of(const Grid& grid, int rank, int ranks) {
  const GridAxes axes = shared_out(grid, ranks);
  GridShare share{.part = part_for(axes, rank)};
  Lister(axes, share.part, grid.corners, true).list(share.send, share.sent);
  Lister(axes, share.part, grid.corners, false).list(share.receive, share.received);
  std::uint64_t whole = grid.corners ? 1 : 0;
  for (const GridAxis& axis : axes) {
    for (const std::int64_t each : {axis.cells, axis.ghosts, std::int64_t{axis.is_periodic}, axis.ranks})
      whole = mixed(whole, static_cast<std::uint64_t>(each));
  }
  share.digest = static_cast<std::uint32_t>(whole >> 32) | 1;
  return share;
}

}  // namespace abreast::detail::halo
