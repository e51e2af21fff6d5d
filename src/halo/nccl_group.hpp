#pragma once

#include <atomic>
#include <mutex>

#include "abreast/detail/exchange.hpp"
#include "front/core.hpp"
#include "loader/nccl.hpp"

namespace abreast::detail::halo {

/// NCCL's communicator for one group of ranks. All its work is captured, so that every rank gives NCCL the
/// same calls whether or not it records a plan. Thread-safe. Errors are DeviceErrors.
///
/// It is never destroyed: NCCL would wait for the plans that hold its graphs.
class NcclGroup {
 public:
  /// For one rank to make, and give the others.
  static Nccl::Id make_id(Core& core, const Nccl& nccl);

  /// It waits for every rank.
  NcclGroup(Core& core, const Nccl& nccl, const Nccl::Id& id, int rank, int size);

  /// Connects to these ranks, which do the same, so that capturing messages never waits for them.
  void connect(const std::vector<int>& neighbours);

  std::shared_ptr<Graph> messages(std::span<const Message> sends, std::span<const Message> receives);

  /// The first of a size may wait for every rank, while NCCL connects them in another way.
  std::shared_ptr<Graph> sum(void* values, std::size_t count, Scalar type);

  /// Throws what has gone wrong in the background, such as a lost connection.
  void check_health() const;

 private:
  std::shared_ptr<Graph> capture(const std::function<void(Stream)>& queue);

  Core& core_;
  const Nccl& nccl_;
  Nccl::Communicator communicator_ = nullptr;
  std::mutex capturing_;
};

}  // namespace abreast::detail::halo
