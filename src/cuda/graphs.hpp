#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "cuda/captures.hpp"
#include "cuda/context.hpp"
#include "cuda/kernel_launch.hpp"
#include "cuda/rewriter.hpp"
#include "cuda/shares.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// Libraries keep a workspace for each stream. So two graphs that may run at once must be captured on
/// different streams, and streams are reused so that the workspaces are too.
class CaptureStreams {
 public:
  CaptureStreams(const Context& context, Shares& shares) : context_(context), shares_(shares) {}

  std::shared_ptr<CUstream_st> take(Share share);

 private:
  const Context& context_;
  Shares& shares_;
  std::mutex mutex_;
  std::map<Share, std::vector<OwnedStream>> spare_;
};

class CudaGraph final : public Graph {
 public:
  CudaGraph(const Context& context, Shares& shares, Rewriter& rewriter, const Program& program);

  /// Captures what `queue` puts on its stream.
  CudaGraph(const Context& context, Shares& shares, std::shared_ptr<CUstream_st> stream,
            const std::function<void(Stream)>& queue);

  CudaGraph(const Context& context, Shares& shares, OwnedGraph captured);
  CudaGraph(const CudaGraph& body, Flag until, LoopState* state);

  void update(std::size_t step, const Work& work) override;
  bool has_large_copy() const { return has_large_copy_; }
  CUgraphExec executable() const { return executable_.get(); }

 private:
  CUgraphNode add_node(const Work& work, Share share, std::span<const CUgraphNode> after);
  const CUDA_KERNEL_NODE_PARAMS& describe(const Work& work);
  void put_first(CUgraphNode node, const Work& work);
  void instantiate();

  const Context& context_;
  Shares& shares_;
  Rewriter* rewriter_ = nullptr;
  bool has_large_copy_ = false;
  bool has_priorities_ = false;  // else its nodes have that of the stream that it is launched on
  std::shared_ptr<CUstream_st> captured_on_;
  OwnedModule loop_module_;
  OwnedGraph graph_;
  Handle<CUgraphExec, &Driver::cuGraphExecDestroy> executable_;
  std::vector<std::pair<CUgraphNode, Share>> nodes_;  // by step
  KernelLaunch launch_;
};

}  // namespace abreast::detail::cuda
