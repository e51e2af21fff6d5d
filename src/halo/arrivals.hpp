#pragma once

#include "halo/call_log.hpp"

namespace abreast::detail::halo {

/// Finds the ranks that have not come to a group's first halo. There is no communicator of our own yet, and
/// the user's might take a message of ours for theirs, so it uses MPI's published names.
class Arrivals {
 public:
  Arrivals(Communicator& mpi, const Communicator::Facts& facts) : mpi_(mpi), facts_(facts) {}

  /// For a rank that is waiting. It looks now and then, and throws StateError if one has ended.
  void look_around(Seconds waited);

  /// For when all have come.
  void leave();

  /// Those between this rank and the next that is waiting.
  const std::vector<int>& missing() const { return missing_; }

 private:
  std::string name_of_its_wait(int rank) const;

  Communicator& mpi_;
  const Communicator::Facts& facts_;
  Seconds next_look_{0.25};
  bool is_published_ = false;
  bool has_warned_ = false;
  std::vector<int> missing_;
};

}  // namespace abreast::detail::halo
