#include "cuda/foreign_captures.hpp"

#include <atomic>

#include "cuda/queue_work.hpp"

namespace abreast::detail::cuda {
namespace {

constexpr std::string_view joining = "joining another library's capture";

class WatchedGraph final : public ForeignGraph {
 public:
  // The graph and its executable copies share a user object, which the driver destroys after the last.
  WatchedGraph(const Context& context, CUgraph graph) : context_(context) {
    const auto destroy = [](void* flag) { **std::unique_ptr<Flag>(static_cast<Flag*>(flag)) = true; };
    auto flag = std::make_unique<Flag>(gone_);
    CUuserObject object = nullptr;
    context.check(
        context.driver.cuUserObjectCreate(&object, flag.get(), destroy, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        joining);
    [[maybe_unused]] const Flag* const with_the_driver = flag.release();
    const CUresult status = context.driver.cuGraphRetainUserObject(graph, object, 1, 0);
    context.driver.cuUserObjectRelease(object, 1);
    context.check(status, joining);
  }

  void add(const Work& work, Stream stream) override { queue_alone(context_, work, stream); }
  void order(Stream earlier, Stream later) override { order_streams(context_, earlier, later); }
  bool is_gone() const override { return *gone_; }

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;

  const Context& context_;
  Flag gone_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace

std::shared_ptr<ForeignGraph> ForeignCaptures::graph_of(CUstream stream) {
  const Context::Current current(context_);
  if (!streams_.is_captured_elsewhere(stream)) return nullptr;

  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t capture = 0;
  CUgraph graph = nullptr;
  context_.check(
      context_.driver.cuStreamGetCaptureInfo(stream, &status, &capture, &graph, nullptr, nullptr, nullptr),
      joining);
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return nullptr;
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    throw StateError(
        "The stream is being captured into a CUDA graph, and an earlier error has spoilt that capture. End "
        "it first.");
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(by_capture_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<ForeignGraph> found = by_capture_[capture].lock();
  if (!found) by_capture_[capture] = found = std::make_shared<WatchedGraph>(context_, graph);
  return found;
}

}  // namespace abreast::detail::cuda
