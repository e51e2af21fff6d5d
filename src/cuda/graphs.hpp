#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "cuda/context.hpp"
#include "cuda/kernel_launch.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// Libraries keep a workspace for each stream. So two graphs that may run at once must be captured on
/// different streams, and streams are reused so that the workspaces are too.
class CaptureStreams {
 public:
  explicit CaptureStreams(const Context& context) : context_(context) {}

  /// The context must be current.
  std::shared_ptr<CUstream_st> take();

 private:
  const Context& context_;
  std::mutex mutex_;
  std::vector<OwnedStream> spare_;
};

class CudaGraph final : public Graph {
 public:
  CudaGraph(const Context& context, std::span<const StoredStep> steps);

  /// Captures what `queue` puts on its stream.
  CudaGraph(const Context& context, CaptureStreams& streams, const std::function<void(Stream)>& queue);

  void update(std::size_t step, const Work& work) override;
  CUgraphExec executable() const { return executable_.get(); }

 private:
  CUgraphNode add_node(const Work& work, std::span<const CUgraphNode> after);
  void refuse_allocations() const;
  void instantiate();

  const Context& context_;
  std::shared_ptr<CUstream_st> captured_on_;
  Handle<CUgraph, &Driver::cuGraphDestroy> graph_;
  Handle<CUgraphExec, &Driver::cuGraphExecDestroy> executable_;
  std::vector<CUgraphNode> nodes_;  // by step
  KernelLaunch launch_;
};

}  // namespace abreast::detail::cuda
