#pragma once

// Not in abreast.hpp, since it needs MPI's header and library.

#include "abreast/detail/mpi_transport.hpp"

namespace abreast {

/// Exchanges the values of nodes that ranks share, as urgent tasks. Copies share it.
///
/// Every rank of the communicator makes the same calls in the same order. An exchange that is wrong, fails or
/// is skipped on one rank prints the cause and ends the job; with only one rank it throws, as any task does.
class Halo {
 public:
  /// `send[r]` lists the nodes that rank r has as ghosts, in the order of r's `receive` list for this rank.
  /// It waits for the other ranks. If any has bad lists, or two disagree, all throw ArgumentError.
  Halo(MPI_Comm comm, const HaloLists& send, const HaloLists& receive, const HaloOptions& options = {})
      : exchange_(detail::halo::channel_for(comm, options), send, receive, options) {}

  /// Gives each ghost its owner's values, which lie side by side. Tasks that touch no ghost run meanwhile.
  template <class T>
  Task update(const Array<T>& x, std::size_t values_per_node = 1) const {
    return exchange_.update(view_of(x), values_per_node);
  }

  /// Adds each ghost's values to its owner's, in the order of the ranks. The ghosts keep theirs.
  template <class T>
  Task accumulate(const Array<T>& x, std::size_t values_per_node = 1) const {
    return exchange_.accumulate(view_of(x), values_per_node);
  }

  /// Replaces each element with its sum over the ranks.
  template <class T>
  Task sum(const Array<T>& x) const {
    return exchange_.sum(view_of(x));
  }

 private:
  template <class T>
  static const detail::View& view_of(const Array<T>& x) {
    return *static_cast<const detail::View*>(detail::operand_of(x).data);
  }

  detail::halo::Exchange exchange_;
};

}  // namespace abreast
