#pragma once

#include <deque>
#include <mutex>

#include "abreast/detail/exchange.hpp"

namespace abreast::detail::halo {

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;

/// What every rank must agree on about one exchange.
struct Call {
  enum class Kind : std::uint32_t { make, update, accumulate, sum, end };
  Kind kind = Kind::make;
  std::uint32_t halo = 0;
  Element element{};
  std::uint64_t values = 0;        // for each node, or in a sum
  std::uint64_t other_fields = 0;  // a digest of their types

  friend bool operator==(const Call&, const Call&) = default;
};

std::string words_for(const Call& call);
std::uint64_t mixed(std::uint64_t digest, std::uint64_t value);
std::uint64_t mixed(std::uint64_t digest, Element element, std::uint64_t values);

/// MPI's exchanges are counted as they run, and NCCL's as they are submitted, so each has its own log.
enum class Log : std::uint32_t { mpi, nccl };

/// How far a rank has come.
struct Notice {
  int rank = 0;
  Log log = Log::mpi;
  std::uint64_t number = 0;
  std::uint64_t digest = 0;  // of all its calls so far
  Call call{};
  Call call_before{};
  std::uint64_t held_up_at = 0;  // the number of a call that waits its turn behind another group's
};

/// A rank's latest calls. Thread-safe.
class CallLog {
 public:
  static constexpr std::size_t calls_remembered = 4096;

  CallLog(int rank, Log log) : history_{{rank, log}} {}

  /// Throws StateError after the end.
  Notice add(const Call& call);
  Notice latest() const;

  /// Throws StateError if another rank has made other calls.
  void compare_with(const Notice& theirs) const;

 private:
  mutable std::mutex mutex_;
  std::deque<Notice> history_;
};

}  // namespace abreast::detail::halo
