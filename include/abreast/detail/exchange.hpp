#pragma once

// The part of Halo that knows no MPI.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abreast/runtime.hpp"

namespace abreast {

/// Nodes' indices, for each neighbour's rank.
using HaloLists = std::map<int, std::vector<std::int64_t>>;

struct HaloOptions {
  std::optional<Runtime> runtime{};  ///< Else the default one.
  /// An exchange that waits this long for other ranks ends the job.
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
};

namespace detail::halo {

struct Message {
  int peer = 0;
  std::span<std::byte> bytes;
};

/// MPI's calls on one communicator. After the first three, they come on the runtime's queue. Errors are
/// thrown.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual bool allows_any_thread() const = 0;

  /// These start requests, and `test` says whether all have finished. The first duplicates the communicator,
  /// so that no message of the user's can be mistaken for ours.
  virtual void start_opening() = 0;
  virtual void start_messages(std::span<const Message> sends, std::span<const Message> receives, int tag) = 0;
  virtual void start_sum(void* values, int count, Scalar type) = 0;
  virtual void start_all_to_all(std::span<std::int64_t> one_for_each) = 0;
  virtual bool test() = 0;

  /// Small messages with tag 0, which nobody has to receive. A notice's bytes last for good.
  virtual void notify(int peer, std::span<const std::byte> notice) = 0;
  virtual std::optional<int> take_notice(std::span<std::byte> notice) = 0;

  /// Ends every rank. It may come on any thread.
  virtual void abort() noexcept = 0;
};

class Channel;

/// What all the halos of one group of ranks share.
std::shared_ptr<Channel> make_channel(std::unique_ptr<Transport> transport, const HaloOptions& options);

/// For when MPI ends: finishes the exchanges in flight, and checks that every rank made the same ones.
void close(Channel& channel);

/// Prints the cause and ends every rank. With only one, it returns.
void end_job(Channel& channel, const std::string& cause);

/// Copies share it.
class Exchange {
 public:
  /// Every rank throws ArgumentError if one has a `problem` or bad lists.
  Exchange(const std::shared_ptr<Channel>& channel, const HaloLists& send, const HaloLists& receive,
           const HaloOptions& options, const std::string& problem = {});

  Task update(const View& x, std::size_t values_per_node) const;
  Task accumulate(const View& x, std::size_t values_per_node) const;
  Task sum(const View& x) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace detail::halo
}  // namespace abreast
