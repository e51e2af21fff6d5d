#include "cuda/cuda_device.hpp"

#include "cuda/adopted.hpp"
#include "cuda/captures.hpp"
#include "cuda/foreign_captures.hpp"
#include "cuda/graphs.hpp"
#include "cuda/launch_capture.hpp"
#include "cuda/legacy_bridge.hpp"
#include "cuda/memory.hpp"
#include "cuda/modules.hpp"
#include "cuda/queue_work.hpp"
#include "cuda/streams.hpp"

namespace abreast::detail::cuda {
namespace {

class CudaDevice final : public Device {
 public:
  CudaDevice(const Driver& driver, int ordinal, CUcontext private_context)
      : context_(driver, ordinal, private_context) {
    info_.priority_levels = shares_.priority_levels();
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Module> load(const Source& source, std::span<const std::string> instantiations) override {
    return load_module(context_, rewriter_, source, instantiations, cache_);
  }
  std::unique_ptr<Module> adopt(const NativeKernel& kernel) override {
    return adopt_native(context_, rewriter_, foreign_code_, kernel);
  }
  std::shared_future<void> compile(const Fusion& fusion) override { return rewriter_.compile(fusion); }

  Buffer allocate(std::size_t bytes, Memory memory) override { return memory_.allocate(bytes, memory); }
  Buffer allocate_shareable(std::size_t bytes) override { return memory_.allocate_outside_the_pool(bytes); }
  std::optional<Allocation> allocation_at(const void* address) override {
    return memory_.allocation_at(address);
  }
  void upload(void* to, const void* from, std::size_t bytes) override {
    transfers_.upload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    transfers_.download(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  }

  std::unique_ptr<Graph> prepare(const Program& program) override {
    return std::make_unique<CudaGraph>(context_, shares_, rewriter_, program);
  }
  std::unique_ptr<Graph> capture(const std::function<void(Stream)>& queue, Share share) override {
    return std::make_unique<CudaGraph>(context_, shares_, capture_streams_.take(share), queue);
  }
  std::unique_ptr<Graph> capture_collective(const std::function<void(Stream)>& queue) override {
    return std::make_unique<CudaGraph>(context_, shares_,
                                       capture_collective_work(context_, shares_.highest_priority(), queue));
  }
  std::unique_ptr<LaunchCapture> capture_launch(Stream stream) override {
    return begin_launch_capture(context_, foreign_, stream);
  }
  std::unique_ptr<Graph> prepare_loop(Graph& body, Flag until, LoopState* state) override {
    try {
      return std::make_unique<CudaGraph>(static_cast<CudaGraph&>(body), until, state);
    } catch (const DeviceFault&) {
      throw;
    } catch (const DeviceError&) {
      return nullptr;  // Some drivers have no WHILE nodes, and none takes every kernel in one.
    }
  }
  std::shared_ptr<ForeignGraph> foreign_graph(Stream stream) override {
    return foreign_captures_.graph_of(stream);
  }
  Split split(std::uint32_t sms, bool keeps_clusters) override { return shares_.split(sms, keeps_clusters); }
  void call(const std::function<void(Stream)>& queue, Stream stream) override {
    const Context::Current current(context_);
    queue(stream);
  }
  void call_with_default_stream(const std::function<void(Stream)>& queue, Stream stream) override {
    const Context::Current current(context_);
    legacy_bridge_.call(queue, stream);
  }
  void queue(const Work& work, Stream stream) override { queue_alone(context_, work, stream); }
  void order(Stream earlier, Stream later) override { order_streams(context_, earlier, later); }
  void pass_on(Stream lent, Stream other) override {
    const Context::Current current(context_);
    foreign_.hold_back(other, lent);
  }
  void finish_lent(Stream lent) override {
    const Context::Current current(context_);
    context_.check(context_.driver.cuStreamSynchronize(lent), "waiting for a task's inputs");
  }

  void open(Lane /*lane*/, LaneKind kind) override { streams_.open(kind); }
  void issue(const Step& step) override { streams_.issue(step); }
  std::uint64_t poll(Lane lane, std::vector<Sample>& samples) override {
    return streams_.poll(lane, samples);
  }
  void wait(Mark mark, Lock& lock, Deadline deadline) override { streams_.wait(mark, lock, deadline); }
  Stream lend(Mark last, Lock& /*lock*/) override { return streams_.stream(last.lane); }
  void hand_over(Stream stream, std::span<const Mark> marks, Lock& /*lock*/) override {
    streams_.hand_over(stream, marks);
  }

 private:
  Context context_;
  DeviceInfo info_ = context_.info();
  DiskCache cache_ = DiskCache::from_environment();
  Shares shares_{context_};
  PinnedPool pinned_{context_};
  DeviceMemory memory_{context_, pinned_};
  Transfers transfers_{context_, pinned_};
  Rewriter rewriter_{context_, transfers_, cache_};
  ForeignCode foreign_code_;
  ForeignStreams foreign_{context_};
  ForeignCaptures foreign_captures_{context_, foreign_};
  LegacyBridge legacy_bridge_{context_, blocking_streams};
  Streams streams_{context_, shares_, transfers_, foreign_, legacy_bridge_};
  CaptureStreams capture_streams_{context_, shares_};
};

}  // namespace

int gpu_for_rank(const Driver& driver, int local_rank) {
  int count = 0;
  if (driver.cuInit(0) == CUDA_SUCCESS) driver.cuDeviceGetCount(&count);
  return count > 0 ? local_rank % count : 0;
}

std::unique_ptr<Device> open_device(const Driver& driver, int ordinal, CUcontext private_context) {
  return std::make_unique<CudaDevice>(driver, ordinal, private_context);
}

}  // namespace abreast::detail::cuda
