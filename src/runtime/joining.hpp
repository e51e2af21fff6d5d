#pragma once

// Tasks that are submitted while another library captures a CUDA graph. They join the graph, and do not run.

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/request.hpp"
#include "runtime/scope.hpp"

namespace abreast::detail {

struct Capture {
  std::shared_ptr<ForeignGraph> graph;
  LibraryStream on;

  /// Throws StateError.
  [[noreturn]] void refuse(std::string_view task, std::string_view why) const;
};

/// A capture of one of `named`, or of a stream that a library has current on this thread.
std::optional<Capture> find_capture(Core& core, const Scope& scope, std::span<const Stream> named = {});

/// The capture that a request must join or be refused by. One that only observes memory which the graph has
/// nothing to do with has none.
std::optional<Capture> capture_for(Core& core, const Scope& scope, const Request& request);

/// Throws StateError, having added nothing, if one of them cannot join.
void join(Core& core, const Scope& scope, const Capture& capture, std::span<Request> requests);

/// For work that keeps state on the host.
void refuse_in_capture(Core& core, const Scope& scope, std::string_view what);

}  // namespace abreast::detail
