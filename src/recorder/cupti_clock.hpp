#pragma once

#include "loader/cupti.hpp"
#include "recorder/spool_writer.hpp"

namespace abreast::detail::recorder {

/// Turns CUPTI's times into ours. CUPTI could be given our clock, but from 12.6 to 13.0 it then loses
/// kernels' times. Its own is the wall clock, or whichever an earlier profiler gave it.
class CuptiClock {
 public:
  explicit CuptiClock(const Cupti& cupti);

  /// Compares the clocks again.
  void correct();

  spool::Time time_of(std::uint64_t theirs) const;

  /// An earlier session may have left records behind.
  bool is_before_the_start(std::uint64_t theirs) const { return time_of(theirs) < first_.ours; }

 private:
  struct Reading {
    std::uint64_t theirs = 0;
    spool::Time ours = 0;
  };

  Reading read() const;

  const Cupti* cupti_;
  Reading first_;
  Reading latest_;
  double rate_ = 1;
  bool counts_nanoseconds_ = false;
};

}  // namespace abreast::detail::recorder
