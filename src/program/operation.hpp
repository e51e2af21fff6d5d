#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "program/kernel.hpp"

namespace abreast::detail {

class Graph;
struct GraphRun;
struct TaskFunction;

/// Does nothing, after what it follows.
struct Join {
  friend bool operator==(Join, Join) = default;
};

struct Launch {
  const DeviceKernel* kernel = nullptr;
  Dim3 grid{};
  Dim3 block{};
  std::uint32_t shared_bytes = 0;
  bool cooperative = false;
  std::span<const std::byte> arguments{};  // packed by the kernel's Signature

  /// At most one block for each SM.
  bool is_narrow(std::uint32_t sms) const { return grid.count() <= sms; }
  Durations& durations(std::uint32_t sms) const { return kernel->durations[is_narrow(sms) ? 1 : 0]; }

  friend bool operator==(const Launch& a, const Launch& b) {
    return a.kernel == b.kernel && a.grid == b.grid && a.block == b.block &&
           a.shared_bytes == b.shared_bytes && a.cooperative == b.cooperative &&
           std::ranges::equal(a.arguments, b.arguments);
  }
};

/// Both ends are device or pinned memory, and at most one is pinned.
struct Copy {
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t bytes = 0;
  friend bool operator==(const Copy&, const Copy&) = default;
};

struct Fill {
  void* to = nullptr;
  std::size_t bytes = 0;
  std::uint32_t value = 0;
  std::uint8_t width = 1;  // of the value, in bytes. Only a graph takes more than 1
  friend bool operator==(const Fill&, const Fill&) = default;
};

/// A device's graph as it stands, such as a stream callback's capture.
struct Replay {
  Graph* graph = nullptr;
  friend bool operator==(Replay, Replay) = default;
};

/// One of a plan's graphs, with this run's arguments.
struct Rerun {
  const GraphRun* run = nullptr;
  friend bool operator==(Rerun, Rerun) = default;
};

/// A function that the submitting thread calls, with a lane lent to it.
struct Callback {
  TaskFunction* function = nullptr;
  bool whole_gpu = false;
  bool default_stream = false;  // it may queue work on the legacy one
  friend bool operator==(Callback, Callback) = default;
};

/// A function that is called once its data is ready: by a worker, a queue, or the submitting thread.
struct HostTask {
  TaskFunction* function = nullptr;
  bool on_caller = false;
  friend bool operator==(HostTask, HostTask) = default;
};

/// Keeps memory until what it follows has finished.
struct Release {
  bool is_patient = true;  // it ends whenever its lanes are next polled
  friend bool operator==(Release, Release) = default;
};

/// What one task does. It owns nothing.
using Operation = std::variant<Join, Launch, Copy, Fill, Replay, Rerun, Callback, HostTask, Release>;

template <class... Kinds, class Variant>
bool is(const Variant& variant) {
  return (std::holds_alternative<Kinds>(variant) || ...);
}

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Null unless it is a Callback or a HostTask, which no graph can hold.
inline TaskFunction* function_of(const Operation& operation) {
  if (const auto* callback = std::get_if<Callback>(&operation)) return callback->function;
  return is<HostTask>(operation) ? std::get<HostTask>(operation).function : nullptr;
}

/// Part of a GPU may be too small for a cooperative launch, or unable to hold a cluster.
inline bool needs_whole_gpu(const Operation& operation) {
  if (const auto* launch = std::get_if<Launch>(&operation))
    return launch->cooperative || launch->kernel->cluster != Dim3{};
  return is<Callback>(operation) && std::get<Callback>(operation).whole_gpu;
}

/// `unmeasured` for a kernel that has not been timed.
inline float expected_us(const Operation& operation, std::uint32_t sms) {
  if (const auto* launch = std::get_if<Launch>(&operation)) return launch->durations(sms).estimate();
  const auto* copy = std::get_if<Copy>(&operation);
  return copy != nullptr ? static_cast<float>(copy->bytes) / costs::copied_bytes_per_us : 0;
}

/// For one that was given none.
inline std::string_view name_of(const Operation& operation) {
  return is<Launch>(operation) ? std::string_view(std::get<Launch>(operation).kernel->name()) : "join";
}

}  // namespace abreast::detail
