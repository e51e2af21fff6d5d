#pragma once

// Tasks that are submitted while another library captures a CUDA graph. They join the graph, and do not run.

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "front/requests.hpp"

namespace abreast::detail {

struct Capture {
  std::shared_ptr<ForeignGraph> graph;
  LibraryStream on;

  /// Throws StateError.
  [[noreturn]] void refuse(std::string_view task, std::string_view why) const;
};

/// A capture of one of `named`, or of a stream that a library has current on this thread.
std::optional<Capture> find_capture(Core& core, std::span<const Stream> named = {});

/// Joins it to a capture, if there is one. A request that only observes memory which the graph has nothing to
/// do with stays outside.
bool joins_capture(Core& core, Request& request);

/// Hides the runtime's own calls to the driver from the thread's watch.
class PausedWatch {
 public:
  PausedWatch() : was_paused_(std::exchange(watched_.is_paused, true)) {}
  ~PausedWatch() { watched_.is_paused = was_paused_; }
  PausedWatch(const PausedWatch&) = delete;
  PausedWatch& operator=(const PausedWatch&) = delete;

 private:
  WatchedCall& watched_ = *this_thread_scope().watched;
  bool was_paused_;
};

/// Queues it where the thread's watch sees it, if a replay can repeat it. It then becomes a task that only
/// follows that.
void show_to_watch(Core& core, Request& request);

/// Throws StateError, having added nothing, if one of them cannot join.
void join(Core& core, const Capture& capture, std::span<Request> requests);

}  // namespace abreast::detail
