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

  /// Makes `lane` wait for what is now queued on `stream`. This and `hold_back` throw StateError where its
  /// library is capturing it.
  void follow(CUstream lane, CUstream stream);

  /// Makes the next work that runs on `stream` wait for `event`.
  void hold_back(CUstream stream, const std::shared_ptr<CUevent_st>& event);

  /// Makes the next work that runs on `stream` wait for what is now queued on `lane`.
  void hold_back(CUstream stream, CUstream lane);

  /// Whether its own library is capturing it, as opposed to `begin_capture`.
  bool is_captured_elsewhere(CUstream stream);

  void begin_capture(CUstream stream);

  /// Null if something spoilt the capture.
  OwnedGraph end_capture(CUstream stream);

 private:
  struct Capture {
    OwnedEvent before;  // stands for the stream, on which nothing is queued meanwhile
    std::vector<std::shared_ptr<CUevent_st>> owed{};
  };

  void wait(CUstream stream, CUevent event) const;
  bool is_capturing(CUstream stream) const;
  template <class Work>
  void in_contexts_of(CUstream stream, const Work& work);

  const Context& context_;
  std::mutex mutex_;
  OwnedEvent link_;  // a wait keeps the record that it saw
  OwnedEvent primary_link_;
  std::map<CUstream, Capture> captures_;
};

}  // namespace abreast::detail::cuda
