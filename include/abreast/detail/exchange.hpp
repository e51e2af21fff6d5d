#pragma once

// The part of Halo that knows no MPI.

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "abreast/halo_options.hpp"

namespace abreast::detail::halo {

struct Message {
  int peer = 0;
  std::span<std::byte> bytes;
};

/// MPI's calls on one communicator. Errors are thrown.
class Communicator {
 public:
  virtual ~Communicator() = default;

  struct Facts {
    int rank = 0;
    std::vector<int> members;  // their ranks in MPI_COMM_WORLD
    bool allows_any_thread = false;
  };
  virtual Facts facts() const = 0;

  /// These come on the runtime's queue. Each starts requests, and `test` says whether all have finished. The
  /// first duplicates the communicator, so that no message of the user's can be mistaken for ours.
  virtual void start_opening() = 0;
  virtual void start_messages(std::span<const Message> sends, std::span<const Message> receives, int tag) = 0;
  virtual void start_sum(void* values, int count, Scalar type) = 0;
  virtual void start_all_to_all(std::span<std::int64_t> one_for_each) = 0;
  virtual bool test() = 0;

  /// The address of a function of MPI's library, or null.
  virtual void* function(const char* name) const = 0;

  /// Names that every rank can look up, with no communicator. Where MPI has no such service, none is found.
  virtual void set_published(const std::string& name, bool is_published) = 0;
  virtual bool is_published(const std::string& name) = 0;

  /// Small messages with tag 0, which nobody has to receive. Their bytes outlast the sending. They may come
  /// on any thread that MPI allows, one at a time.
  virtual void notify(int peer, std::span<const std::byte> notice) = 0;
  virtual bool take_notice(std::span<std::byte> notice) = 0;

  /// Ends every rank. It may come on any thread.
  virtual void abort() noexcept = 0;
};

class Channel;

/// What all the halos of one group of ranks share.
std::shared_ptr<Channel> make_channel(std::unique_ptr<Communicator> mpi, const HaloOptions& options);

/// For when MPI ends: finishes the exchanges in flight, and checks that every rank made the same ones.
void close(std::span<const std::shared_ptr<Channel>> channels);

/// Prints the cause and ends every rank. With only one, it returns.
void end_job(Channel& channel, const std::string& cause);

/// What a rank publishes as it ends, for those who would wait for it to make a halo. Empty where the launcher
/// does not name its job.
std::string name_of_its_end(int rank_in_the_world);

/// As users write it: "nccl", "cuda-aware-mpi" or "staged".
std::string_view name_of(HaloTransport transport);

/// Throws ArgumentError for any other name. `given_as` says where it came from.
HaloTransport transport_named(std::string_view name, std::string_view given_as);

/// An array, or a Param that holds one.
struct Field {
  Operand array;
  std::size_t values_per_node = 1;
};

/// Copies share it.
class Exchange {
 public:
  /// Every rank throws ArgumentError if one has a `problem`, bad lists or another grid.
  Exchange(const std::shared_ptr<Channel>& channel, const HaloLists& send, const HaloLists& receive,
           const HaloOptions& options, const std::string& problem = {});
  Exchange(const std::shared_ptr<Channel>& channel, const Grid& grid, const HaloOptions& options,
           const std::string& problem = {});

  Task update(std::span<const Field> fields) const;
  Task accumulate(std::span<const Field> fields) const;
  Task sum(const Operand& array) const;

  HaloTransport transport() const;
  const std::string& why_not_faster() const;
  const GridPart& part() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace abreast::detail::halo
