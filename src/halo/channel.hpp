#pragma once

#include "front/calls.hpp"
#include "halo/agreement.hpp"
#include "halo/arrivals.hpp"
#include "halo/sentry.hpp"

namespace abreast::detail::halo {

/// Runs the exchanges of one group of ranks in one order, and finds out when a rank has left that order.
///
/// An MPI message's tag is a digest of all calls so far, so ranks that differ never take each other's data.
/// One that has waited a second tells its contacts which call it is in, and they compare that with their own.
/// For NCCL's exchanges, the Sentry does that.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(std::unique_ptr<Communicator> mpi, const Runtime& runtime);

  const Runtime& runtime() const { return runtime_; }
  int rank() const { return facts_.rank; }
  int size() const { return static_cast<int>(facts_.members.size()); }

  /// Throws ArgumentError on every rank where they cannot agree.
  Agreed agree(Proposal proposal);

  /// Starts requests, and calls `await` to have them finish.
  using Talk = std::function<void(Communicator&, int tag, const std::function<void()>& await)>;
  /// A host task on the queue. If it fails or is skipped, the job ends.
  Task submit(const Call& call, Seconds timeout, Talk talk, HostTaskOptions options);

  /// These two are for a halo that has agreed on NCCL.
  std::shared_ptr<Graph> capture(const Call& call, Seconds timeout,
                                 const std::function<std::shared_ptr<Graph>(NcclGroup&)>& make);
  Task submit(const Call& call, Seconds timeout, std::shared_ptr<Graph> graph, Operands reads,
              Operands writes);

  /// Every channel of a rank says that it ends before any waits for its contacts to.
  void say_that_it_ends();
  void wait_for_the_others();

  void end_job(const std::string& cause);

 private:
  /// All groups on a device share these, or two ranks could each be waiting in a different group's exchange.
  struct Turns {
    Queue queue;
    Array<std::byte> of_nccl;  // each of its tasks writes it
    std::shared_ptr<Sentry::Line> line;
  };

  static Turns turns_for(const Runtime& runtime, bool allows_any_thread);
  Task queue_up(std::function<void()> body, HostTaskOptions options);
  int begin(const Call& call);
  void await(const std::function<bool()>& is_done, Seconds timeout);
  void post_a_sentry();

  std::unique_ptr<Communicator> mpi_;
  Communicator::Facts facts_ = mpi_->facts();
  Runtime runtime_;
  Turns turns_ = turns_for(runtime_, facts_.allows_any_thread);
  Contacts contacts_{*mpi_, rank(), size()};
  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> has_waited_ = false;
  std::optional<Sentry> sentry_;  // made before any halo that needs it

  // The rest is used only on the queue.
  Arrivals arrivals_{*mpi_, facts_};
  Agreement agreement_;
  bool is_open_ = false;
  std::uint32_t halos_ = 0;
};

}  // namespace abreast::detail::halo
