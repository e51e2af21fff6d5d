#include "cuda/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace abreast::detail::cuda {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{4} << 20;

}  // namespace

// A stream and two pinned chunks, so that the host fills or empties one while the other is on its way.
class DeviceMemory::Shuttle {
 public:
  Shuttle(DeviceMemory& memory, std::size_t bytes) : memory_(memory), current_(memory.context_) {
    for (Buffer& chunk : chunks_) chunk = memory.pinned_.allocate(std::min(bytes, chunk_bytes));
    const std::lock_guard lock(memory.mutex_);
    if (memory.spare_streams_.empty()) memory.spare_streams_.push_back(make_stream(memory.context_));
    stream_ = std::move(memory.spare_streams_.back());
    memory.spare_streams_.pop_back();
  }

  ~Shuttle() {
    // After an error, a copy may still be using a chunk.
    memory_.context_.driver.cuStreamSynchronize(stream_.get());
    const std::lock_guard lock(memory_.mutex_);
    memory_.spare_streams_.push_back(std::move(stream_));
  }
  Shuttle(const Shuttle&) = delete;
  Shuttle& operator=(const Shuttle&) = delete;

  void* chunk_for(std::size_t offset) const { return chunks_[offset / chunk_bytes % 2].get(); }

  void start(void* to, const void* from, std::size_t bytes) const {
    const Context& context = memory_.context_;
    context.check(context.driver.cuMemcpyAsync(address_of(to), address_of(from), std::min(bytes, chunk_bytes),
                                               stream_.get()),
                  "copying");
  }

  void finish() const {
    memory_.context_.check(memory_.context_.driver.cuStreamSynchronize(stream_.get()), "copying");
  }

 private:
  DeviceMemory& memory_;
  Context::Current current_;
  std::array<Buffer, 2> chunks_;
  OwnedStream stream_;
};

DeviceMemory::DeviceMemory(const Context& context) : context_(context), pinned_(context) {
  if (context.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return;
  const Context::Current current(context);
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context.ordinal();
  CUmemoryPool pool = nullptr;
  context.check(context.driver.cuMemPoolCreate(&pool, &properties), "creating a memory pool");
  pool_ = {pool, {&context}};
  // Mapping memory again takes milliseconds. The driver still takes it back when another allocation needs it.
  cuuint64_t kept = context.info().memory_bytes / 4;
  context.check(context.driver.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept),
                "setting up a memory pool");
  pool_stream_ = make_stream(context);
}

Buffer DeviceMemory::allocate(std::size_t bytes, Memory memory) {
  return memory == Memory::pinned ? pinned_.allocate(bytes) : allocate_on_device(bytes);
}

Buffer DeviceMemory::allocate_on_device(std::size_t bytes) {
  const Driver& driver = context_.driver;
  const Context::Current current(context_);
  // The pool would map all that there is before giving up.
  if (bytes > context_.info().memory_bytes) check_allocation(CUDA_ERROR_OUT_OF_MEMORY, bytes);
  CUdeviceptr address = 0;
  check_allocation(pool_ ? driver.cuMemAllocFromPoolAsync(&address, bytes, pool_.get(), pool_stream_.get())
                         : driver.cuMemAlloc(&address, bytes),
                   bytes);
  Buffer buffer(reinterpret_cast<void*>(address), [this](void* done) {
    const Context::Current freeing(context_, std::nothrow);
    pool_ ? context_.driver.cuMemFreeAsync(address_of(done), pool_stream_.get())
          : context_.driver.cuMemFree(address_of(done));
  });
  if (pool_) context_.check(driver.cuStreamSynchronize(pool_stream_.get()), "allocating");
  return buffer;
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
      owner != context_.handle())
    throw_private_context("This memory");
  if (type == 0 || reachable_at == 0) return std::nullopt;

  const Memory memory = type == CU_MEMORYTYPE_HOST ? Memory::pinned : Memory::device;
  const bool known = start <= address_of(address) && address_of(address) - start < size;
  return Allocation{known ? Range{start, start + size} : all_memory, memory};
}

void DeviceMemory::upload(std::byte* to, const std::byte* from, std::size_t bytes) {
  const Shuttle shuttle(*this, bytes);
  for (std::size_t offset = 0; offset < bytes; offset += chunk_bytes) {
    std::memcpy(shuttle.chunk_for(offset), from + offset, std::min(bytes - offset, chunk_bytes));
    if (offset != 0) shuttle.finish();
    shuttle.start(to + offset, shuttle.chunk_for(offset), bytes - offset);
  }
  shuttle.finish();
}

void DeviceMemory::download(std::byte* to, const std::byte* from, std::size_t bytes) {
  const Shuttle shuttle(*this, bytes);
  shuttle.start(shuttle.chunk_for(0), from, bytes);
  for (std::size_t offset = 0; offset < bytes; offset += chunk_bytes) {
    shuttle.finish();
    const std::size_t next = offset + chunk_bytes;
    if (next < bytes) shuttle.start(shuttle.chunk_for(next), from + next, bytes - next);
    std::memcpy(to + offset, shuttle.chunk_for(offset), std::min(bytes - offset, chunk_bytes));
  }
}

}  // namespace abreast::detail::cuda
