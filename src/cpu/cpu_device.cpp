#include "cpu/cpu_device.hpp"

#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>

#include "abreast/error.hpp"
#include "cpu/lanes.hpp"
#include "device/host_memory.hpp"

namespace abreast::detail::cpu {
namespace {

// A recent GPU's limits, so that a launch which is refused there is refused here.
DeviceInfo describe_cpu() {
  return {.id = "cpu",
          .name = "CPU",
          .sms = std::clamp(std::thread::hardware_concurrency(), 4U, 64U),
          .max_threads_per_sm = 1024,
          .max_threads_per_block = 1024,
          .max_block = {1024, 1024, 64},
          .max_grid = {INT32_MAX, 65535, 65535},
          .max_shared_bytes = max_shared_bytes,
          .memory_bytes = host_memory_bytes(),
          .concurrent_kernels = true};
}

// A GPU's memory has addresses here too, but no access. Where the call is forbidden, anything may be
// readable.
bool is_readable(const void* address) {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

class CpuModule final : public Module {
 public:
  CpuModule(const Source& source, std::span<const std::string> instantiations, const DiskCache& cache)
      : host_(source, instantiations, cache) {
    for (const HostKernel& kernel : host_.kernels()) descriptions_.push_back(kernel.description);
    for (const HostVariable& each : host_.variables())
      variables_.push_back({each.description, each.address, each.size});
  }

  std::span<const KernelDescription> kernels() const override { return descriptions_; }
  std::span<const Variable> variables() const override { return variables_; }

  Element type_of(const std::string& name) const override {
    for (const HostVariable& each : host_.variables()) {
      if (each.description.name == name) return each.element;
    }
    return {};
  }

  DeviceKernel& load(std::size_t index, bool for_batching) override {
    CpuKernel& kernel = loaded_.emplace_back();
    kernel.host = host_.kernels()[index];
    kernel.description = kernel.host.description;
    kernel.max_threads = kernel.batch_max_threads = kernel.host.max_threads;
    kernel.max_shared_bytes = max_shared_bytes;
    kernel.batch_capacity = for_batching ? 256 : 0;
    if (!for_batching) kernel.unbatchable = batching_is_off;
    return kernel;
  }

 private:
  HostModule host_;
  std::vector<KernelDescription> descriptions_;
  std::vector<Variable> variables_;
  std::list<CpuKernel> loaded_;
};

class CpuDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Module> load(const Source& source, std::span<const std::string> instantiations) override {
    return std::make_unique<CpuModule>(source, instantiations, cache_);
  }

  std::unique_ptr<Module> adopt(const NativeKernel& /*kernel*/) override {
    throw ArgumentError(
        "A function that is already compiled runs only on a GPU. For the CPU device, give its source, or "
        "embed its "
        "file with abreast_embed_kernels.");
  }

  Buffer allocate(std::size_t bytes, Memory memory) override {
    constexpr std::size_t alignment = 256;  // as on a GPU
    check_host_memory_fits(bytes);
    void* start = nullptr;
    if (posix_memalign(&start, alignment, bytes) != 0) {
      throw OutOfMemory(
          fmt::format("cpu has no room for {} bytes. Drop arrays that are no longer needed.", bytes));
    }
    Buffer buffer(start, [this](void* done) {
      const std::lock_guard lock(mutex_);
      allocations_.erase(reinterpret_cast<std::uintptr_t>(done));
      std::free(done);
    });
    const auto begin = reinterpret_cast<std::uintptr_t>(start);
    const std::lock_guard lock(mutex_);
    allocations_[begin] = {{begin, begin + bytes}, memory};
    return buffer;
  }

  // Kernels here can reach any host address, but only our own allocations have a known extent.
  std::optional<Allocation> allocation_at(const void* pointer) override {
    if (pointer == nullptr) return std::nullopt;
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    const std::lock_guard lock(mutex_);
    const auto next = allocations_.upper_bound(address);
    if (next != allocations_.begin() && address < std::prev(next)->second.range.end)
      return std::prev(next)->second;
    return is_readable(pointer) ? std::optional(Allocation{all_memory}) : std::nullopt;
  }

  void upload(void* to, const void* from, std::size_t bytes) override { std::memmove(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { std::memmove(to, from, bytes); }

  std::unique_ptr<Graph> prepare(const Program& program) override {
    return std::make_unique<CpuGraph>(program);
  }
  std::unique_ptr<Graph> capture(const std::function<void(Stream)>& /*queue*/, Share /*share*/) override {
    return nullptr;
  }
  Split split(std::uint32_t /*sms*/, bool /*keeps_clusters*/) override {
    throw DeviceError("the CPU device has no SMs to split.");
  }
  void call(const std::function<void(Stream)>& queue, Stream stream) override { queue(stream); }
  std::vector<StepTime> keep_times(bool from_now_on) override { return lanes_.keep_times(from_now_on); }

  void open(Lane /*lane*/, LaneKind kind) override { lanes_.open(kind.priority); }
  void issue(const Step& step) override { lanes_.issue(step); }
  std::uint64_t poll(Lane lane, std::vector<Sample>& samples) override { return lanes_.poll(lane, samples); }

  void wait(Mark mark, Lock& lock, Deadline deadline) override {
    lock.unlock();
    try {
      lanes_.wait(mark, deadline);
    } catch (...) {
      lock.lock();
      throw;
    }
    lock.lock();
  }

  // With no streams, other libraries work on the calling thread. So that thread is what waits.
  Stream lend(Mark last, Lock& lock) override {
    wait(last, lock, Deadline::max());
    return nullptr;
  }
  void hand_over(Stream /*stream*/, std::span<const Mark> marks, Lock& lock) override {
    for (const Mark mark : marks) wait(mark, lock, Deadline::max());
  }

 private:
  DeviceInfo info_ = describe_cpu();
  DiskCache cache_ = DiskCache::from_environment();
  std::mutex mutex_;
  std::map<std::uintptr_t, Allocation> allocations_;
  WorkerLanes lanes_{info_.sms};
};

}  // namespace

std::unique_ptr<Device> open_device() { return std::make_unique<CpuDevice>(); }

}  // namespace abreast::detail::cpu
