#pragma once

#include <functional>

#include "halo/call_log.hpp"
#include "halo/nccl_group.hpp"

namespace abreast::detail::halo {

/// What one rank asks for.
struct Proposal {
  HaloLists send;
  HaloLists receive;
  std::uint32_t grid = 0;  // a digest
  HaloTransport transport = HaloTransport::best;
  Seconds timeout{};
  std::string problem{};

  std::vector<int> neighbours() const;
};

/// The same on every rank.
struct Agreed {
  std::string problem{};
  HaloTransport transport = HaloTransport::staged;
  std::string why_not_faster{};
  std::uint32_t number = 0;
};

/// Returns once its argument gives true. Throws StateError where that takes longer than the time given.
using Await = std::function<void(const std::function<bool()>& is_done, Seconds timeout)>;

/// Compares the ranks' proposals, and finds a transport that all have. Every rank makes the same calls.
class Agreement {
 public:
  Agreement(Core& core, Communicator& mpi, int rank, int size, Await await);

  Agreed reach(const Proposal& proposal);

  /// Null until a halo needs it.
  NcclGroup* nccl() const { return nccl_; }

 private:
  void finish_requests(Seconds longer_by = {});
  std::vector<std::int64_t> from_each(std::int64_t own, Seconds longer_by = {});
  std::string first_problem(std::string own, Seconds longer_by = {});
  std::string problem_with_lists(const Proposal& proposal);
  std::string problem_with_nccl(const Proposal& proposal);
  std::string problem_starting_nccl(const Nccl& library);
  std::string problem_with_cuda_aware_mpi();
  std::string problem_in_the_background(std::function<void()> work);

  Core& core_;
  Communicator& mpi_;
  int rank_;
  int size_;
  Await await_;
  Seconds timeout_{};
  Seconds patience_{};  // with NCCL's set-up
  NcclGroup* nccl_ = nullptr;
  std::string why_nccl_did_not_start_;
};

}  // namespace abreast::detail::halo
