#pragma once

#include <span>
#include <variant>

#include "abreast/stream.hpp"
#include "program/fusion.hpp"
#include "program/operation.hpp"

namespace abreast::detail {

/// Launches that run as one. They are independent, and of one kernel with one block shape. Or, only in a
/// graph, they are a fusion's independent chains, one after another.
struct Batch {
  std::span<const Launch* const> members;
  const Fusion* fusion = nullptr;
  std::span<const std::uint32_t> chain_sizes{};
};

/// What a device can run.
using Work = std::variant<Join, Launch, Batch, Copy, Fill, Replay>;

/// Work with its place on a lane. It is valid during the call that it is passed to.
struct Step {
  Work work;
  Mark at{};
  std::span<const Mark> after{};            // on other lanes, already pruned
  std::span<const Stream> after_streams{};  // other libraries' streams, as far as they are queued now
  bool timed = false;
  bool is_brief = false;  // it is known to be short, and cannot be waiting for the host
  Share share = 0;        // in a graph; else the lane says
  bool leads = false;     // in a graph, it has priority over the rest
};

/// A Join for an operation that the device does not run by itself.
inline Work work_of(const Operation& operation) {
  return std::visit(
      []<class Kind>(const Kind& each) -> Work {
        if constexpr (std::is_convertible_v<Kind, Work>) return each;
        return Join{};
      },
      operation);
}

inline Work work_of(std::span<const Launch* const> launches) {
  if (launches.size() > 1) return Batch{launches};
  return launches.empty() ? Work() : Work(*launches.front());
}

/// The launches in a Launch or a Batch; `only` is room for the one.
inline std::span<const Launch* const> launches_of(const Work& work, const Launch*& only) {
  if (const auto* batch = std::get_if<Batch>(&work)) return batch->members;
  only = std::get_if<Launch>(&work);
  return {&only, only == nullptr ? 0U : 1U};
}

}  // namespace abreast::detail
