#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cuda/foreign_streams.hpp"
#include "device/foreign_graph.hpp"

namespace abreast::detail::cuda {

/// Finds the graphs that other libraries are capturing. Thread-safe.
class ForeignCaptures {
 public:
  ForeignCaptures(const Context& context, ForeignStreams& streams) : context_(context), streams_(streams) {}

  /// See Device.
  std::shared_ptr<ForeignGraph> graph_of(CUstream stream);

 private:
  const Context& context_;
  ForeignStreams& streams_;
  std::mutex mutex_;
  std::map<cuuint64_t, std::weak_ptr<ForeignGraph>> by_capture_;
};

}  // namespace abreast::detail::cuda
