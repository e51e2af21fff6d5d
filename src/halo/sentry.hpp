#pragma once

#include <atomic>
#include <condition_variable>

#include "front/collective.hpp"
#include "halo/contacts.hpp"
#include "halo/nccl_group.hpp"

namespace abreast::detail::halo {

/// Watches NCCL's exchanges from a thread of its own, since no host task takes part in them. NCCL compares
/// nothing, and would wait for ever.
///
/// It cannot see whether the GPU is in an exchange or in the work before it. So time counts against the
/// timeout only while a contact has not come to that exchange.
class Sentry {
 public:
  /// The oldest unfinished run of each group on one device. Thread-safe.
  class Line {
   public:
    /// Returns whether another group's comes first. 0 stands for none.
    bool is_behind_another(const Sentry* sentry, std::uint64_t oldest);

   private:
    std::mutex mutex_;
    std::map<const Sentry*, std::uint64_t> oldest_;
  };

  struct Duties {
    std::function<void(const std::string& cause)> end_job;
    /// Where MPI takes calls from only one thread, gives that thread a function. Else empty.
    std::function<void(std::function<void()>)> hand_over;
  };

  Sentry(Contacts& contacts, const NcclGroup& nccl, Line& line, Duties duties);

  /// Its thread's work, until `stop`.
  void watch();
  void stop();

  void add(const Call& call, Seconds timeout, const std::shared_ptr<const CollectiveRun>& run);

  /// Calls `capture`, which may wait for other ranks.
  void prepare(const Call& call, Seconds timeout, const std::function<void()>& capture);

 private:
  struct Pending {
    Notice notice;
    Seconds timeout;
    std::shared_ptr<const CollectiveRun> run;  // null while it is being prepared
    CollectiveRun::Progress progress{.is_issued = true};
  };

  void look();
  std::optional<Pending> oldest_unfinished();
  void compare_calls(bool reminds, std::uint64_t held_up_at);
  void check_the_time(const Pending& oldest);

  Contacts& contacts_;
  const NcclGroup& nccl_;
  Line& line_;
  Duties duties_;

  std::mutex mutex_;
  std::deque<Pending> pending_;
  std::optional<Pending> being_prepared_;

  std::mutex looking_;  // for the rest
  std::condition_variable stopping_;
  bool is_stopped_ = false;
  std::uint64_t oldest_ = 0;
  Clock::time_point next_reminder_;
  Seconds unanswered_{};
  std::pair<std::uint64_t, std::uint64_t> last_told_;
  std::atomic<bool> is_handed_over_ = false;
};

}  // namespace abreast::detail::halo
