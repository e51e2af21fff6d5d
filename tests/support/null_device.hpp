#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <utility>

#include "device/device.hpp"

namespace abreast::testing {

/// Looks like a GPU, and finishes each step at once without running it. Any source is a kernel `(float*)`.
class NullDevice final : public detail::Device {
 public:
  /// Only kernels that have been timed get graphs.
  explicit NullDevice(bool times_steps = true) : times_steps_(times_steps) {}

  const DeviceInfo& info() const override { return info_; }
  std::unique_ptr<detail::Module> load(const Source&, std::span<const std::string>) override {
    return std::make_unique<OneKernel>();
  }
  std::unique_ptr<detail::Module> adopt(const detail::NativeKernel&) override {
    return std::make_unique<OneKernel>();
  }

  detail::Buffer allocate(std::size_t bytes, detail::Memory) override {
    return {reinterpret_cast<void*>(next_address_.fetch_add(bytes + 256)), [](void*) {}};
  }
  std::optional<detail::Allocation> allocation_at(const void*) override { return std::nullopt; }
  void upload(void*, const void*, std::size_t) override {}
  void download(void*, const void*, std::size_t) override {}

  std::unique_ptr<detail::Graph> prepare(const detail::Program&) override {
    return std::make_unique<NoGraph>();
  }
  std::unique_ptr<detail::Graph> capture(const std::function<void(Stream)>&, detail::Share) override {
    return nullptr;
  }
  detail::Split split(std::uint32_t, bool) override { return {}; }
  void open(detail::Lane, detail::LaneKind) override {}
  void call(const std::function<void(Stream)>& queue, Stream stream) override { queue(stream); }

  void issue(const detail::Step& step) override {
    issued_.at(step.at.lane) = step.at.count;
    if (step.timed && times_steps_) timed_.at(step.at.lane) = step.at.count;
  }
  std::uint64_t poll(detail::Lane lane, std::vector<detail::Sample>& samples) override {
    if (timed_.at(lane) != 0) samples.push_back({std::exchange(timed_[lane], 0), 2});
    return issued_.at(lane);
  }
  void wait(detail::Mark, Lock&, detail::Deadline) override {}
  Stream lend(detail::Mark, Lock&) override { return nullptr; }
  void hand_over(Stream, std::span<const detail::Mark>, Lock&) override {}

 private:
  struct NoGraph final : detail::Graph {
    void update(std::size_t, const detail::Work&) override {}
  };

  struct OneKernel final : detail::Module, detail::DeviceKernel {
    OneKernel() {
      description.name = "nothing";
      description.signature = {
          {{.kind = detail::Parameter::Kind::pointer, .element = detail::element_of<float>, .size = 8}}, 8};
      max_threads = batch_max_threads = 1024;
      batch_capacity = 170;
    }
    std::span<const detail::KernelDescription> kernels() const override { return {&description, 1}; }
    std::span<const detail::Variable> variables() const override { return {}; }
    detail::DeviceKernel& load(std::size_t, bool) override { return *this; }
    std::uint64_t resident_blocks(Dim3, std::uint32_t) const override { return 1; }
  };

  DeviceInfo info_{.id = "null",
                   .name = "null",
                   .sms = 132,
                   .max_threads_per_sm = 2048,
                   .max_block = {1024, 1024, 64},
                   .max_grid = {65535, 65535, 65535},
                   .hardware_queues = 8};
  std::atomic<std::uintptr_t> next_address_ = 4096;
  std::array<std::uint64_t, 64> issued_{};
  std::array<std::uint64_t, 64> timed_{};
  bool times_steps_;
};

}  // namespace abreast::testing
