#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abreast/detail/native_kernel.hpp"
#include "abreast/device_info.hpp"
#include "abreast/source.hpp"
#include "device/foreign_graph.hpp"
#include "device/launch_capture.hpp"
#include "device/module.hpp"
#include "program/program.hpp"

namespace abreast::detail {

using Deadline = std::chrono::steady_clock::time_point;

enum class Memory : std::uint8_t { device, pinned };

/// Frees its memory when dropped, without waiting: the owner knows that no work still uses it.
using Buffer = std::shared_ptr<void>;

/// Steps that were prepared once, to be replayed as one. Its replays run in turn.
class Graph {
 public:
  virtual ~Graph() = default;

  /// Gives a Launch or a Batch new grids and arguments, or a Copy or a Fill new addresses, from the next
  /// replay on.
  virtual void update(std::size_t step, const Work& work) = 0;
};

class GraphMaker {
 public:
  virtual ~GraphMaker() = default;

  /// The program has been placed, and its fusions have been compiled.
  virtual std::unique_ptr<Graph> prepare(const Program& program) = 0;
};

/// A number on the device that counts as true if it has any of the mask's bits.
struct Flag {
  const void* address = nullptr;
  std::uint64_t mask = 0;
  friend bool operator==(Flag, Flag) = default;
};

/// What a loop keeps in the device's memory.
struct LoopState {
  std::uint32_t turns_left = 0;  // at least 1 when it starts
  std::uint32_t is_stopped = 0;  // by its flag
};

/// How long the timed step at `count` took.
struct Sample {
  std::uint64_t count = 0;
  float microseconds = 0;
};

/// When the step at a mark ran, or one of the steps of the graph that it replayed.
struct StepTime {
  Mark at;
  std::uint32_t graph_step = 0;
  std::chrono::steady_clock::time_point start{};
  std::chrono::steady_clock::time_point end{};
};

struct Allocation {
  Range range;
  Memory memory = Memory::device;
};

/// Whether the program has blocking streams of its own, whose work the legacy default stream waits for.
enum class BlockingStreams : std::uint8_t { unknown, none, possible };

/// Runs steps, and makes no scheduling decision. Calls throw DeviceFault once the context is dead, and
/// another Error where only that call failed.
class Device : public GraphMaker {
 public:
  using Lock = std::unique_lock<std::mutex>;

  /// It never leaves `possible`.
  std::atomic<BlockingStreams> blocking_streams = BlockingStreams::unknown;

  // Any thread may call these at any time.
  virtual const DeviceInfo& info() const = 0;
  virtual std::unique_ptr<Module> load(const Source& source, std::span<const std::string> instantiations) = 0;
  virtual std::unique_ptr<Module> adopt(const NativeKernel& kernel) = 0;  // but one at a time
  /// Starts to compile it in the background. A device whose kernels cannot be fused is never asked.
  virtual std::shared_future<void> compile(const Fusion& /*fusion*/) { return {}; }
  virtual Buffer allocate(std::size_t bytes, Memory memory) = 0;
  /// Nothing where kernels cannot reach the address.
  virtual std::optional<Allocation> allocation_at(const void* address) = 0;
  /// Copies between ordinary host memory and `Memory::device`, at once and on no lane.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  /// Runs `body`, as it was prepared, until the flag is true after a turn or no turn is left. Null where it
  /// cannot.
  virtual std::unique_ptr<Graph> prepare_loop(Graph& /*body*/, Flag /*until*/, LoopState* /*state*/) {
    return nullptr;
  }
  /// What `queue` puts on its stream, for a Replay step of `prepare`. Null, and no call, without streams.
  virtual std::unique_ptr<Graph> capture(const std::function<void(Stream)>& queue, Share share) = 0;
  /// The same for work that other processes take part in, such as NCCL's. It has every SM and the highest
  /// priority. The caller keeps all of that library's graphs in turn.
  virtual std::unique_ptr<Graph> capture_collective(const std::function<void(Stream)>& /*queue*/) {
    return nullptr;
  }
  /// Memory on the device that MPI can share with other processes, as it cannot a pool's. Freeing it waits
  /// for the device.
  virtual Buffer allocate_shareable(std::size_t bytes) { return allocate(bytes, Memory::device); }
  /// Starts to capture another library's stream. Null without streams.
  virtual std::unique_ptr<LaunchCapture> capture_launch(Stream /*stream*/) { return nullptr; }
  /// The graph that another library is capturing this stream into, or null. It is one object for one capture.
  virtual std::shared_ptr<ForeignGraph> foreign_graph(Stream /*stream*/) { return nullptr; }
  /// Gives the first share at least `sms`. Shares last for good, and making new ones waits for the work in
  /// flight. Throws DeviceError where the device cannot, and ArgumentError where no SM would be left. With
  /// `keeps_clusters`, the sizes are rounded so that large clusters fit.
  virtual Split split(std::uint32_t sms, bool keeps_clusters) = 0;
  /// Calls `queue` with this device current, as other libraries expect.
  virtual void call(const std::function<void(Stream)>& queue, Stream stream) = 0;
  /// The same, and what `queue` puts on the legacy default stream is ordered as if it were on `stream`.
  virtual void call_with_default_stream(const std::function<void(Stream)>& queue, Stream stream) {
    call(queue, stream);
  }
  /// Puts a Launch, a Copy or a Fill on another library's stream, and on no lane.
  virtual void queue(const Work& /*work*/, Stream /*stream*/) {}
  /// Makes the next work on one such stream run after what is on another now.
  virtual void order(Stream /*earlier*/, Stream /*later*/) {}
  /// Makes the next work on another library's stream run after what is on a lent stream now.
  virtual void pass_on(Stream /*lent*/, Stream /*other*/) {}
  virtual void finish_lent(Stream /*lent*/) {}
  /// Starts or stops keeping the times of the steps that are issued, and gives those kept so far. A GPU keeps
  /// none: CUPTI has them.
  virtual std::vector<StepTime> keep_times(bool /*from_now_on*/) { return {}; }

  // These are called under one lock. Those that are given it let go of it while they block.
  /// Lanes are opened in the order of their numbers.
  virtual void open(Lane lane, LaneKind kind) = 0;
  /// A step that throws was not added to its lane.
  virtual void issue(const Step& step) = 0;
  /// The count that the lane has reached.
  virtual std::uint64_t poll(Lane lane, std::vector<Sample>& samples) = 0;
  /// Returns at the mark or at the deadline.
  virtual void wait(Mark mark, Lock& lock, Deadline deadline) = 0;
  /// A stream whose next work runs after `last`, the lane's last step, and before the lane's next.
  virtual Stream lend(Mark last, Lock& lock) = 0;
  /// Makes the next work on another library's stream run after the marks.
  virtual void hand_over(Stream stream, std::span<const Mark> marks, Lock& lock) = 0;
};

}  // namespace abreast::detail
