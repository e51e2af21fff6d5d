#pragma once

// The memory that an exchange uses.

#include "halo/lists.hpp"

namespace abreast::detail::halo {

using Bytes = Array<std::byte>;

/// Up to this size, kernels use the pinned buffer itself, which saves a step. Past it, a copy engine is
/// faster, and leaves the SMs sooner.
inline constexpr std::size_t max_direct_bytes = std::size_t{128} << 10;

/// Where one side's values are packed, and where its messages are. They are one array if it is small.
struct Buffer {
  Buffer(const Runtime& runtime, std::size_t bytes)
      : pinned(runtime.pinned<std::byte>(bytes)),
        packed(bytes > max_direct_bytes ? runtime.empty<std::byte>(bytes) : pinned) {}

  bool is_direct() const { return packed.data() == pinned.data(); }

  Bytes pinned;
  Bytes packed;
};

struct Buffers {
  Buffer out;
  Buffer in;
};

struct DeviceSide : Side {
  DeviceSide(const Runtime& runtime, const HaloLists& lists) : Side(lists), its_nodes(runtime.array(nodes)) {}

  Regions regions_in(const Bytes& x, std::size_t node_bytes) const {
    Regions regions;
    for (const Stretch& each : stretches)
      regions.emplace_back(x.slice(each.first * node_bytes, each.last * node_bytes));
    return regions;
  }

  Bytes run_in(const Bytes& x, std::size_t node_bytes) const {
    return x.slice(stretches.front().first * node_bytes, stretches.front().last * node_bytes);
  }

  std::vector<Message> messages_in(const Bytes& buffer, std::size_t node_bytes) const {
    std::vector<Message> messages;
    messages.reserve(neighbours.size());
    for (const auto& [peer, part] : neighbours)
      messages.push_back(
          {peer, {buffer.data() + part.first * node_bytes, (part.last - part.first) * node_bytes}});
    return messages;
  }

  Array<std::int64_t> its_nodes;
};

}  // namespace abreast::detail::halo
