#include "cuda/launch_capture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace abreast::detail::cuda {
namespace {

constexpr std::string_view reading_launch = "reading a captured launch";

CUgraphNode only_kernel(const Context& context, CUgraph graph) {
  std::size_t count = 0;
  context.check(context.driver.cuGraphGetNodes(graph, nullptr, &count), reading_launch);
  if (count != 1) {
    throw ArgumentError(fmt::format(
        "A capture takes one launch on its stream, but {} operations were queued there. {}", count,
        count == 0 ? "Launch on the stream that was given."
                   : "None ran. Capture each launch alone, and allocate and copy outside."));
  }
  CUgraphNode node = nullptr;
  CUgraphNodeType type{};
  context.check(context.driver.cuGraphGetNodes(graph, &node, &count), reading_launch);
  context.check(context.driver.cuGraphNodeGetType(node, &type), reading_launch);
  if (type != CU_GRAPH_NODE_TYPE_KERNEL) {
    throw ArgumentError(
        "What was captured is not a kernel's launch, and did not run. Allocate, copy and fill outside a "
        "capture.");
  }
  return node;
}

// A library gives the arguments one by one, or packed in `extra`.
std::vector<std::byte> packed_arguments(const Context& context, const CUDA_KERNEL_NODE_PARAMS& launch) {
  const std::byte* buffer = nullptr;
  for (void** entry = launch.extra; entry != nullptr && *entry != CU_LAUNCH_PARAM_END; entry += 2) {
    if (*entry == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const std::byte*>(entry[1]);
  }
  std::vector<std::byte> packed;
  for (std::size_t index = 0, offset = 0, size = 0;; ++index) {
    const CUresult status = context.driver.cuFuncGetParamInfo(launch.func, index, &offset, &size);
    if (status == CUDA_ERROR_INVALID_VALUE) return packed;
    context.check(status, reading_launch);
    if (buffer == nullptr && launch.kernelParams == nullptr)
      throw DeviceError("The driver shows no arguments for a captured launch. Install a later driver.");
    packed.resize(offset + size);
    std::memcpy(&packed[offset], buffer != nullptr ? buffer + offset : launch.kernelParams[index], size);
  }
}

CapturedLaunch read_launch(const Context& context, CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS found{};
  context.check(context.driver.cuGraphKernelNodeGetParams(node, &found), reading_launch);
  if (found.func == nullptr)
    context.check(context.driver.cuKernelGetFunction(&found.func, found.kern), reading_launch);
  const auto attribute = [&](CUkernelNodeAttrID which) {
    CUkernelNodeAttrValue value{};
    context.check(context.driver.cuGraphKernelNodeGetAttribute(node, which, &value), reading_launch);
    return value;
  };
  CapturedLaunch launch{.function = found.func,
                        .grid = {found.gridDimX, found.gridDimY, found.gridDimZ},
                        .block = {found.blockDimX, found.blockDimY, found.blockDimZ},
                        .shared_bytes = found.sharedMemBytes,
                        .cooperative = attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0,
                        .arguments = packed_arguments(context, found)};
  if (context.info().compute_capability >= 90) {
    const auto cluster = attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
    launch.cluster = {std::max(1U, cluster.x), std::max(1U, cluster.y), std::max(1U, cluster.z)};
  }
  return launch;
}

class StreamCapture final : public LaunchCapture {
 public:
  StreamCapture(const Context& context, ForeignStreams& streams, Stream stream)
      : context_(context), streams_(streams), stream_(stream) {
    const Context::Current current(context);
    streams.begin_capture(stream);
  }

  ~StreamCapture() override {
    if (stream_ == nullptr) return;
    const Context::Current current(context_, std::nothrow);
    try {
      streams_.end_capture(stream_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the launch is not wanted
    }
  }
  StreamCapture(const StreamCapture&) = delete;
  StreamCapture& operator=(const StreamCapture&) = delete;

  std::optional<CapturedLaunch> end() override {
    const Context::Current current(context_);
    const OwnedGraph graph = streams_.end_capture(std::exchange(stream_, nullptr));
    if (!graph) return std::nullopt;
    return read_launch(context_, only_kernel(context_, graph.get()));
  }

 private:
  const Context& context_;
  ForeignStreams& streams_;
  Stream stream_;
};

}  // namespace

std::unique_ptr<LaunchCapture> begin_launch_capture(const Context& context, ForeignStreams& streams,
                                                    Stream stream) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
    throw ArgumentError("A default stream cannot be captured. Launch on a stream that the library has made.");
  return std::make_unique<StreamCapture>(context, streams, stream);
}

}  // namespace abreast::detail::cuda
