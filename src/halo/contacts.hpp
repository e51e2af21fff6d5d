#pragma once

#include <array>
#include <map>

#include "halo/call_log.hpp"

namespace abreast::detail::halo {

/// The ranks that this one compares its calls with: every halo's neighbours, and the ranks on either side.
/// Thread-safe.
class Contacts {
 public:
  Contacts(Communicator& mpi, int rank, int size);

  CallLog& log(Log which) { return logs_[static_cast<std::size_t>(which)]; }

  void add(int peer);

  /// These two call MPI. `listen` throws StateError where a contact has made other calls.
  void tell(Log which, std::uint64_t held_up_at = 0);
  void listen();

  /// Those that are known to have ended, and whether all are.
  std::vector<int> ended() const;
  bool have_all_ended() const;

  /// Those that have not said that they have come as far as this call.
  std::vector<int> silent_about(const Notice& call) const;

 private:
  Communicator& mpi_;
  std::array<CallLog, 2> logs_;
  mutable std::mutex mutex_;
  std::map<int, std::array<Notice, 2>> heard_;  // by contact and log
  std::deque<Notice> sent_;
};

/// "rank 1", or "ranks 1, 2 and 5".
std::string words_for_ranks(const std::vector<int>& ranks);

/// What a rank says when its time is up.
std::string words_for_a_timeout(Seconds timeout, const Call& call, const std::vector<int>& missing);

}  // namespace abreast::detail::halo
