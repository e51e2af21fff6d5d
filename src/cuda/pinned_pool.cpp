#include "cuda/pinned_pool.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "device/host_memory.hpp"

namespace abreast::detail::cuda {

Buffer PinnedPool::allocate(std::size_t bytes) {
  check_host_memory_fits(bytes);
  // Small blocks are powers of two, cut from a slab. Large ones waste at most an eighth.
  const std::size_t step =
      bytes <= slab_bytes ? std::bit_ceil(std::max<std::size_t>(bytes, 256)) : std::bit_floor(bytes) / 8;
  const std::size_t size = (bytes + step - 1) / step * step;

  void* block = take(size);
  if (block == nullptr) {
    free_large_blocks(max_idle_bytes);
    try {
      block = add_slab(size);
    } catch (const OutOfMemory&) {
      free_large_blocks(0);
      block = add_slab(size);
    }
  }
  return {block, [this, size](void* done) {
            const std::lock_guard lock(mutex_);
            idle_[size].push_back(done);
          }};
}

void* PinnedPool::take(std::size_t size) {
  const std::lock_guard lock(mutex_);
  std::vector<void*>& blocks = idle_[size];
  if (blocks.empty()) return nullptr;
  void* block = blocks.back();
  blocks.pop_back();
  return block;
}

// Returns the slab's first block.
void* PinnedPool::add_slab(std::size_t size) {
  const std::size_t bytes = std::max(size, slab_bytes);
  const Context::Current current(context_);
  void* start = nullptr;
  context_.check(
      context_.driver.cuMemHostAlloc(&start, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
      fmt::format("pinning {} bytes of host memory", bytes));
  const std::lock_guard lock(mutex_);
  slabs_.emplace(start, Slab(start, {&context_}));
  for (std::size_t offset = bytes - size; offset != 0; offset -= size)
    idle_[size].push_back(static_cast<std::byte*>(start) + offset);
  return start;
}

void PinnedPool::free_large_blocks(std::size_t if_above) {
  std::vector<Slab> freed;  // after the lock is released
  const std::lock_guard lock(mutex_);
  const auto large = idle_.lower_bound(slab_bytes);
  std::size_t idle_bytes = 0;
  for (auto entry = large; entry != idle_.end(); ++entry) idle_bytes += entry->first * entry->second.size();
  if (idle_bytes <= if_above) return;
  for (auto entry = large; entry != idle_.end(); entry = idle_.erase(entry)) {
    for (void* block : entry->second) freed.push_back(std::move(slabs_.extract(block).mapped()));
  }
}

}  // namespace abreast::detail::cuda
