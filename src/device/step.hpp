#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "abreast/dim3.hpp"
#include "abreast/stream.hpp"
#include "schedule/mark.hpp"

namespace abreast::detail {

class Graph;
struct DeviceKernel;

/// Does nothing, after its waits.
struct Join {};

struct Launch {
  const DeviceKernel* kernel = nullptr;
  Dim3 grid{};
  Dim3 block{};
  std::uint32_t shared_bytes = 0;
  bool cooperative = false;
  std::span<const std::byte> arguments{};  // packed by the kernel's Signature
};

/// Independent launches of one kernel, with one block shape.
struct Batch {
  std::span<const Launch* const> members;
};

/// Both ends are device or pinned memory, and at most one is pinned.
struct Copy {
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t bytes = 0;
};

struct Zero {
  void* to = nullptr;
  std::size_t bytes = 0;
};

struct Replay {
  Graph* graph = nullptr;
};

using Work = std::variant<Join, Launch, Batch, Copy, Zero, Replay>;

/// Plain data, valid during the call that it is passed to.
struct Step {
  Work work;
  Mark at{};
  std::span<const Mark> after{};            // on other lanes, already pruned
  std::span<const Stream> after_streams{};  // other libraries' streams, as far as they are queued now
  bool timed = false;
  Share share = 0;  // in a graph; else the lane says
};

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// The launches in a Launch or a Batch; `only` is room for the one.
inline std::span<const Launch* const> launches_of(const Work& work, const Launch*& only) {
  if (const auto* batch = std::get_if<Batch>(&work)) return batch->members;
  only = std::get_if<Launch>(&work);
  return {&only, only == nullptr ? 0U : 1U};
}

}  // namespace abreast::detail
