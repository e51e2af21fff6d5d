#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <vector>

#include "cuda/context.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// Page-locked host memory, kept for reuse: getting it takes milliseconds, and freeing it stalls the device.
class PinnedPool {
 public:
  explicit PinnedPool(const Context& context) : context_(context) {}

  Buffer allocate(std::size_t bytes);

 private:
  static constexpr std::size_t slab_bytes = std::size_t{2} << 20;

  /// Past this many idle bytes, an allocation that finds no block of its size first frees the large ones.
  static constexpr std::size_t max_idle_bytes = std::size_t{1} << 30;

  using Slab = Handle<void*, &Driver::cuMemFreeHost>;

  void* take(std::size_t size);
  void* add_slab(std::size_t size);
  void free_large_blocks(std::size_t if_above);

  const Context& context_;
  std::mutex mutex_;
  std::map<void*, Slab> slabs_;
  std::map<std::size_t, std::vector<void*>> idle_;  // by size
};

}  // namespace abreast::detail::cuda
