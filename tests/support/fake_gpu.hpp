#pragma once

#include <cuda.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "abreast/source.hpp"
#include "compile/compiler.hpp"
#include "cpu/host_module.hpp"
#include "loader/driver.hpp"

namespace abreast::testing {

/// A GPU behind a table of driver functions. It runs work late, and in a random order that keeps only what
/// streams, events and graphs promise, so that a missing wait gives a wrong answer. It runs the kernels of
/// one source, built for the CPU, and decodes their batches and fusions. One may exist at a time.
class FakeGpu {
 public:
  explicit FakeGpu(const Source& source);
  ~FakeGpu();
  FakeGpu(const FakeGpu&) = delete;
  FakeGpu& operator=(const FakeGpu&) = delete;

  static const detail::Driver& driver();

  /// Makes the call with this number fail, counting from 0. Calls that release something always work.
  void fail_call(std::size_t number, CUresult status);

  /// Makes the next call of this function fail.
  void fail_next(const std::string& function, CUresult status);

  /// While stopped, no work finishes unless something waits for it.
  void set_stopped(bool stopped);

  /// From now on a thread of its own runs the work, which may then wait for other processes. It never ends.
  void run_by_itself();

  /// Lets other threads call the driver for a moment. The caller holds `mutex`, once.
  void pause();

  std::vector<std::string> calls();
  std::size_t count(const std::string& function);

  /// Misuses of the driver so far, and the objects that are still alive.
  std::vector<std::string> violations();
  std::vector<std::string> leaks();

  // The rest is for the driver's functions, which hold `mutex`.

  using Action = std::function<void()>;
  struct Operation {
    Action action{};
    std::shared_ptr<bool> needs{};
  };
  struct Node {
    Action action;
    std::vector<std::size_t> follows;
  };
  using Nodes = std::vector<Node>;
  struct Queue {
    std::deque<Operation> operations;
    std::optional<Nodes> capture;
    std::uint64_t capture_number = 0;
    bool captures_globally = false;
    bool is_blocking = false;
    int priority = 0;
    unsigned sms = 0;  // of its green context
    std::size_t launches = 0;
  };
  struct Green {
    unsigned sms = 0;
  };
  struct Event {
    std::shared_ptr<bool> happened;  // of its last record
  };
  struct Function {
    const detail::cpu::HostKernel* host = nullptr;  // null for the runtime's own kernels
    std::optional<detail::BatchLayout> twin;
    bool loaded = false;
    bool ends_a_turn = false;
    std::vector<std::pair<const detail::cpu::HostKernel*, Dim3>> stages{};  // of a fused one
  };
  struct Image {
    std::optional<detail::BatchLayout> twin;
    std::list<Function> functions{};
    std::map<std::string, CUdeviceptr> variables{};
  };
  struct Block {
    std::vector<std::byte> bytes;
    bool pinned = false;
  };

  /// Records a call, and gives the status that it is to fail with, if any.
  CUresult enter(const std::string& function);

  template <class Object>
  Object* create(const std::string& kind) {
    auto object = std::make_shared<Object>();
    objects_[object.get()] = {kind, object};
    return object.get();
  }
  template <class Object>
  Object& get(void* handle) {
    return *static_cast<Object*>(objects_.at(handle).second.get());
  }
  void destroy(void* handle);

  Queue& queue(CUstream stream);
  void enqueue(CUstream stream, Operation operation);
  void run_until(const std::function<bool()>& done);
  void run_some();
  bool run_one();
  Action replay(const Nodes& nodes);
  Action launch(const CUDA_KERNEL_NODE_PARAMS& parameters);
  Action copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes);
  Action fill(CUdeviceptr to, unsigned value, std::size_t count, std::size_t width = 1);

  std::optional<detail::BatchLayout> twin_layout(const void* image) const;
  const detail::cpu::HostKernel& host_kernel(const std::string& symbol) const;
  Function fused_function(const std::string& symbol) const;
  CUresult allocate(void** address, std::size_t bytes, bool pinned);
  const Block* block_at(CUdeviceptr address, std::size_t bytes) const;

  static constexpr std::size_t memory_bytes = std::size_t{256} << 20;
  static inline FakeGpu* instance = nullptr;
  static inline thread_local int context_depth = 0;
  static inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

  std::recursive_mutex mutex;
  std::map<CUdeviceptr, Block> blocks;
  std::set<Queue*> queues;
  bool loops_again = false;
  int context_references = 0;
  std::uint64_t captures_begun = 0;
  float kernel_milliseconds = 0.005F;  // what every timing reads
  std::vector<std::string> misuses;

 private:
  struct Code;

  Action launch_fused(const Function& function, const CUDA_KERNEL_NODE_PARAMS& parameters);
  void follow_implicitly(Queue& later);
  void check_live(CUdeviceptr address, std::size_t bytes);

  const Code& code_;
  std::map<void*, std::pair<std::string, std::shared_ptr<void>>> objects_;
  Queue legacy_;
  std::mt19937 random_{1};
  std::vector<std::string> calls_;
  std::optional<std::size_t> failing_call_;
  std::string failing_function_;
  CUresult failing_status_ = CUDA_SUCCESS;
  CUresult fault_ = CUDA_SUCCESS;
  bool stopped_ = false;
  bool runs_by_itself_ = false;
};

}  // namespace abreast::testing
