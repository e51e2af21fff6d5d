#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <vector>

namespace abreast::detail::calls {

/// The order that streams and events give to numbered operations. Every stream counts as a blocking one, so
/// the legacy stream, which is null, is ordered with them all.
class StreamOrder {
 public:
  using Nodes = std::vector<std::uint32_t>;

  /// Returns those that it follows.
  Nodes add(std::uint32_t node, CUstream stream);

  void record(CUevent event, CUstream stream) { events_[event] = ahead_on(stream); }

  void wait(CUstream stream, CUevent event);

  /// Whether an event was waited for, and never recorded. One that is recorded later stands for the last
  /// run's work, which has ended.
  bool waits_for_the_outside() const;

  /// The host has learnt that this work is done, and may have left out a wait for it since.
  void note_finished(CUevent event);
  void note_finished(CUstream stream);
  void note_all_finished() { note_finished(CUstream{}); }

  /// Those that were given work or a wait.
  std::vector<CUstream> streams() const;

 private:
  Nodes ahead_on(CUstream stream) const;

  std::map<CUstream, Nodes> lasts_;
  std::map<CUevent, Nodes> events_;
  std::vector<CUevent> awaited_early_;
  Nodes finished_;
  std::map<CUstream, bool> follows_finished_;
};

}  // namespace abreast::detail::calls
