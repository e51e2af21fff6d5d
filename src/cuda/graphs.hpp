#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "cuda/context.hpp"
#include "cuda/kernel_launch.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

class CudaGraph final : public Graph {
 public:
  CudaGraph(const Context& context, std::span<const StoredStep> steps);

  /// Captures what `queue` puts on its stream.
  CudaGraph(const Context& context, const std::function<void(Stream)>& queue);

  void update(std::size_t step, const Work& work) override;
  CUgraphExec executable() const { return executable_.get(); }

 private:
  CUgraphNode add_node(const Work& work, std::span<const CUgraphNode> after);
  void refuse_allocations() const;
  void instantiate();

  const Context& context_;
  Handle<CUgraph, &Driver::cuGraphDestroy> graph_;
  Handle<CUgraphExec, &Driver::cuGraphExecDestroy> executable_;
  std::vector<CUgraphNode> nodes_;  // by step
  KernelLaunch launch_;
};

}  // namespace abreast::detail::cuda
