#pragma once

#include <optional>

#include "cuda/context.hpp"
#include "cuda/pinned_pool.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// A GPU's memory. Thread-safe; see Device.
class DeviceMemory {
 public:
  DeviceMemory(const Context& context, PinnedPool& pinned);

  Buffer allocate(std::size_t bytes, Memory memory);
  Buffer allocate_outside_the_pool(std::size_t bytes);
  std::optional<Allocation> allocation_at(const void* address) const;

 private:
  Buffer allocate_on_device(std::size_t bytes);
  void give_back(CUdeviceptr address) const noexcept;
  void check_allocation(CUresult status, std::size_t bytes) const;

  const Context& context_;
  PinnedPool& pinned_;
  Handle<CUmemoryPool, &Driver::cuMemPoolDestroy> pool_;
  OwnedStream pool_stream_;  // has no other work, so memory is usable at once, on any lane
};

}  // namespace abreast::detail::cuda
