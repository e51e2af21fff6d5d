#pragma once

// Not in abreast.hpp, since it needs MPI's header and library.

#include <array>

#include "abreast/detail/mpi_communicator.hpp"

namespace abreast {

class GridHalo;

/// Exchanges the values of nodes that ranks share, ahead of other work. Copies share it.
///
/// Every rank of the communicator makes the same calls in the same order. An exchange that is wrong, fails or
/// is skipped on one rank prints the cause and ends the job; with only one rank it throws, as any task does.
/// Wherever it takes an array, it takes a Param that holds one.
class Halo {
 public:
  /// `send[r]` lists the nodes that rank r has as ghosts, in the order of r's `receive` list for this rank.
  /// It waits for the other ranks. If any has bad lists, or two disagree, all throw ArgumentError.
  Halo(MPI_Comm comm, const HaloLists& send, const HaloLists& receive, const HaloOptions& options = {})
      : exchange_(detail::halo::channel_for(comm, options), send, receive, options) {}

  /// Shares a structured grid out among the ranks, which all give the same one.
  static GridHalo grid(MPI_Comm comm, const Grid& grid, const HaloOptions& options = {});

  /// Gives each ghost its owner's values, which lie side by side. Tasks that touch no ghost run meanwhile.
  template <class T>
  Task update(const Array<T>& x, std::size_t values_per_node = 1) const {
    return exchange_.update(fields(values_per_node, x));
  }
  template <class T>
  Task update(const Param<Array<T>>& x, std::size_t values_per_node = 1) const {
    return exchange_.update(fields(values_per_node, x));
  }

  /// Several fields of one element for each node, in one message for each neighbour.
  template <class First, detail::ArrayOperand Second, class... Rest>
  Task update(const First& first, const Second& second, const Rest&... rest) const {
    return exchange_.update(fields(1, first, second, rest...));
  }

  /// Adds each ghost's values to its owner's, in the order of the ranks. The ghosts keep theirs.
  template <class T>
  Task accumulate(const Array<T>& x, std::size_t values_per_node = 1) const {
    return exchange_.accumulate(fields(values_per_node, x));
  }
  template <class T>
  Task accumulate(const Param<Array<T>>& x, std::size_t values_per_node = 1) const {
    return exchange_.accumulate(fields(values_per_node, x));
  }
  template <class First, detail::ArrayOperand Second, class... Rest>
  Task accumulate(const First& first, const Second& second, const Rest&... rest) const {
    return exchange_.accumulate(fields(1, first, second, rest...));
  }

  /// Replaces each element with its sum over the ranks.
  template <class T>
  Task sum(const Array<T>& x) const {
    return exchange_.sum(detail::operand_of(x));
  }
  template <class T>
  Task sum(const Param<Array<T>>& x) const {
    return exchange_.sum(detail::operand_of(x));
  }

  /// The one that the ranks agreed on.
  HaloTransport transport() const { return exchange_.transport(); }

  /// Why each faster transport was passed over. Empty if none was, or if this one was asked for.
  const std::string& why_not_faster() const { return exchange_.why_not_faster(); }

 private:
  friend class GridHalo;

  explicit Halo(detail::halo::Exchange exchange) : exchange_(std::move(exchange)) {}

  template <class... Arrays>
  static std::array<detail::halo::Field, sizeof...(Arrays)> fields(std::size_t values_per_node,
                                                                   const Arrays&... arrays) {
    return {detail::halo::Field{detail::operand_of(arrays), values_per_node}...};
  }

  detail::halo::Exchange exchange_;
};

/// The Halo of a structured grid. Its nodes are the cells of an array of `part().shape`.
class GridHalo : public Halo {
 public:
  const GridPart& part() const { return exchange_.part(); }

 private:
  friend class Halo;

  explicit GridHalo(detail::halo::Exchange exchange) : Halo(std::move(exchange)) {}
};

inline GridHalo Halo::grid(MPI_Comm comm, const Grid& grid, const HaloOptions& options) {
  return GridHalo({detail::halo::channel_for(comm, options), grid, options});
}

}  // namespace abreast
