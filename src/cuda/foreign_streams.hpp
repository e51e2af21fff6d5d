#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/context.hpp"

namespace abreast::detail::cuda {

using OwnedGraph = Handle<CUgraph, &Driver::cuGraphDestroy>;

/// Orders lanes with other libraries' streams. Any thread may issue a task while its stream is being
/// captured, and an event recorded or awaited there would join the capture. Thread-safe; the context must be
/// current.
class ForeignStreams {
 public:
  explicit ForeignStreams(const Context& context);

  /// Makes `lane` wait for what is now queued on `stream`.
  void follow(CUstream lane, CUstream stream);

  /// Makes the next work that runs on `stream` wait for `event`.
  void hold_back(CUstream stream, const std::shared_ptr<CUevent_st>& event);

  void begin_capture(CUstream stream);

  /// Null if something spoilt the capture.
  OwnedGraph end_capture(CUstream stream);

 private:
  struct Capture {
    OwnedEvent before;  // stands for the stream, on which nothing is queued meanwhile
    std::vector<std::shared_ptr<CUevent_st>> owed{};
  };

  void wait(CUstream stream, CUevent event) const;

  const Context& context_;
  std::mutex mutex_;
  OwnedEvent link_;  // a wait keeps the record that it saw
  std::map<CUstream, Capture> captures_;
};

}  // namespace abreast::detail::cuda
