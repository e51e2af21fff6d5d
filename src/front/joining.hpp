#pragma once

// Tasks that are submitted while another library captures a CUDA graph. They join the graph, and do not run.

#include <memory>
#include <optional>
#include <span>
#include <string_view>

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

/// Throws StateError, having added nothing, if one of them cannot join.
void join(Core& core, const Capture& capture, std::span<Request> requests);

}  // namespace abreast::detail
