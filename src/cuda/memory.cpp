#include "cuda/memory.hpp"

#include <fmt/core.h>

#include <array>

namespace abreast::detail::cuda {

DeviceMemory::DeviceMemory(const Context& context, PinnedPool& pinned) : context_(context), pinned_(pinned) {
  if (context.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return;
  const Context::Current current(context);
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context.ordinal();
  CUmemoryPool pool = nullptr;
  context.check(context.driver.cuMemPoolCreate(&pool, &properties), "creating a memory pool");
  pool_ = {pool, {&context}};
  // Mapping memory again takes milliseconds. The driver takes it back when another allocation needs it.
  cuuint64_t kept = context.info().memory_bytes / 4;
  context.check(context.driver.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept),
                "setting up a memory pool");
  pool_stream_ = make_stream(context);
}

Buffer DeviceMemory::allocate(std::size_t bytes, Memory memory) {
  return memory == Memory::pinned ? pinned_.allocate(bytes) : allocate_on_device(bytes);
}

Buffer DeviceMemory::allocate_on_device(std::size_t bytes) {
  if (!pool_) return allocate_outside_the_pool(bytes);
  const Driver& driver = context_.driver;
  const Context::Current current(context_);
  // The pool would map all that there is before giving up.
  if (bytes > context_.info().memory_bytes) check_allocation(CUDA_ERROR_OUT_OF_MEMORY, bytes);
  CUdeviceptr address = 0;
  check_allocation(driver.cuMemAllocFromPoolAsync(&address, bytes, pool_.get(), pool_stream_.get()), bytes);
  Buffer buffer(reinterpret_cast<void*>(address), [this](void* done) { give_back(address_of(done)); });
  context_.check(driver.cuStreamSynchronize(pool_stream_.get()), "allocating");
  return buffer;
}

Buffer DeviceMemory::allocate_outside_the_pool(std::size_t bytes) {
  const Context::Current current(context_);
  CUdeviceptr address = 0;
  check_allocation(context_.driver.cuMemAlloc(&address, bytes), bytes);
  return {reinterpret_cast<void*>(address), [this](void* done) {
            const Context::Current freeing(context_, std::nothrow);
            context_.driver.cuMemFree(address_of(done));
          }};
}

void DeviceMemory::give_back(CUdeviceptr address) const noexcept {
  const Driver& driver = context_.driver;
  const Context::Current current(context_, std::nothrow);
  driver.cuMemFreeAsync(address, pool_stream_.get());
  // Until its stream has been waited for, the driver gives freed memory to this pool alone.
  if (current.succeeded()) driver.cuStreamSynchronize(pool_stream_.get());
}

void DeviceMemory::check_allocation(CUresult status, std::size_t bytes) const {
  if (status != CUDA_ERROR_OUT_OF_MEMORY) return context_.check(status, "allocating");
  std::size_t free = 0;
  std::size_t total = 0;
  context_.check(context_.driver.cuMemGetInfo(&free, &total), "asking how much memory is free");
  throw OutOfMemory(fmt::format(
      "{} has no room for {} bytes: {} of its {} are free. Drop arrays that are no longer needed, "
      "or work on the data in parts.",
      context_.info().id, bytes, free, total));
}

std::optional<Allocation> DeviceMemory::allocation_at(const void* address) const {
  const Context::Current current(context_);
  unsigned type = 0;
  CUdeviceptr reachable_at = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
  CUcontext owner = nullptr;  // null for a pool's memory
  int ordinal = -1;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, attributes.size()> values{
      &type, &reachable_at, &start, &size, static_cast<void*>(&owner), &ordinal};
  context_.check(context_.driver.cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(),
                                                        address_of(address)),
                 "looking up a pointer");
  if (type == CU_MEMORYTYPE_DEVICE && ordinal == context_.ordinal() && owner != nullptr &&
      owner != context_.handle()) {
    const Context* primary = context_.primary_beside();
    if (primary == nullptr || owner != primary->handle()) throw_private_context("This memory");
  }
  if (type == 0 || reachable_at == 0) return std::nullopt;

  const Memory memory = type == CU_MEMORYTYPE_HOST ? Memory::pinned : Memory::device;
  const bool known = start <= address_of(address) && address_of(address) - start < size;
  return Allocation{known ? Range{start, start + size} : all_memory, memory};
}

}  // namespace abreast::detail::cuda
