#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "cuda/context.hpp"
#include "cuda/pinned_pool.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// A GPU's memory, and blocking copies to and from ordinary memory. Thread-safe; see Device.
class DeviceMemory {
 public:
  explicit DeviceMemory(const Context& context);

  Buffer allocate(std::size_t bytes, Memory memory);
  std::optional<Allocation> allocation_at(const void* address) const;
  void upload(std::byte* to, const std::byte* from, std::size_t bytes);
  void download(std::byte* to, const std::byte* from, std::size_t bytes);

 private:
  class Shuttle;

  Buffer allocate_on_device(std::size_t bytes);
  void check_allocation(CUresult status, std::size_t bytes) const;

  const Context& context_;
  PinnedPool pinned_;
  Handle<CUmemoryPool, &Driver::cuMemPoolDestroy> pool_;
  OwnedStream pool_stream_;  // has no other work, so memory is usable at once, on any lane

  std::mutex mutex_;
  std::vector<OwnedStream> spare_streams_;
};

}  // namespace abreast::detail::cuda
