#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace abreast::detail {

/// Where a task runs when the SMs are split in two.
enum class Side : std::uint8_t { both, first, second };

struct SideNode {
  const void* heavy_kernel = nullptr;    // null for a task that does not fill the device for long
  std::vector<std::uint32_t> follows{};  // earlier nodes
};

/// Puts heavy tasks that can run at once on opposite sides: one kernel against the others where there are
/// several. Only the first 256 heavy tasks are considered.
std::vector<Side> choose_sides(std::span<const SideNode> nodes);

}  // namespace abreast::detail
