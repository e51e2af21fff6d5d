#include "gate/footprint.hpp"

namespace abreast::detail::gate {
namespace {

constexpr std::uint64_t touches_anything = UINT64_MAX;

// Batches and fusions depend on no more of a grid than this.
std::uint64_t size_class(const Held& call) {
  return call.shape == nullptr ? 0 : call.grid == Dim3{} ? 1 : call.is_narrow() ? 2 : 3;
}

bool repeats(Held& call, Held& before) {
  return call.shape != nullptr && call.shape == before.shape && call.stream == before.stream &&
         call.grid == before.grid &&
         std::memcmp(call.arguments(), before.arguments(), call.launch().arguments.size()) == 0;
}

}  // namespace

// Memory that was mapped by hand may have two addresses, and the host sees the order of writes to its own.
Footprint::Found Footprint::allocation_at(CUdeviceptr address) const {
  CUdeviceptr start = 0;
  unsigned type = 0;
  unsigned is_plain = 0;
  CUmemoryPool pool = nullptr;
  std::array attributes{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
  std::array<void*, attributes.size()> values{&start, &type, &is_plain, static_cast<void*>(&pool)};
  if (driver_.cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), address) !=
          CUDA_SUCCESS ||
      type == 0)
    return {};
  return {start, type == CU_MEMORYTYPE_DEVICE && (is_plain != 0 || pool != nullptr)};
}

// Null unless the address starts an allocation that has no other.
const Footprint::Allocation* Footprint::numbered(CUdeviceptr address) {
  const auto [entry, is_new] = by_address_.try_emplace(address);
  Allocation& allocation = entry->second;
  if (is_new) {
    const Found found = allocation_at(address);
    allocation.is_plain = found.is_plain && found.start == address;
    if (allocation.is_plain) allocation.ending_here = allocation_at(address - 1).start;
  }
  if (!allocation.is_plain) return nullptr;
  if (std::exchange(allocation.reading, readings_) != readings_) allocation.number = allocations_++;
  return &allocation;
}

// False where the call may touch anything. A pointer into the middle of an allocation may be a pool's, or
// have been moved back from the next one. A copy or a fill may set a flag that another stream is polling.
template <class Take>
bool Footprint::for_each_touch(const Held& call, const Take& take) {
  const SeenKernel* kernel = call.kernel();
  if (kernel == nullptr || !kernel->study || !kernel->study->is_confined) return false;
  const std::byte* arguments = call.launch().arguments.data();
  for (const Study::Touch touch : kernel->study->touches) {
    std::int64_t word = 0;
    std::memcpy(&word, arguments + touch.offset, sizeof word);
    if (word == static_cast<std::int32_t>(word)) continue;  // null, or an offset
    const Allocation* allocation = numbered(static_cast<CUdeviceptr>(word));
    if (allocation == nullptr) return false;
    take(allocation->number, touch);
    // The start of one array is often the end of another.
    if (!kernel->study->steps_back || allocation->ending_here == 0) continue;
    const Allocation* before = numbered(allocation->ending_here);
    if (before == nullptr) return false;
    take(before->number, touch);
  }
  return true;
}

const Footprint::Queue& Footprint::stream_of(const Held& call) {
  const auto [entry, is_new] = by_stream_.try_emplace(call.stream);
  Queue& stream = entry->second;
  if (is_new) driver_.cuStreamGetPriority(call.stream, &stream.priority);
  if (std::exchange(stream.reading, readings_) != readings_) {
    stream.number = static_cast<std::uint32_t>(streams_.size());
    streams_.push_back(call.stream);
  }
  return stream;
}

bool Footprint::read(Calls calls) {
  if (by_address_.size() > costs::most_known_launches) by_address_.clear();
  ++readings_;
  allocations_ = 0;
  streams_.clear();
  // A graph's launches take turns, which must not tie one stream to another.
  key_.assign(1, reinterpret_cast<std::uintptr_t>(calls.front()->stream));
  const int priority = stream_of(*calls.front()).priority;
  for (Held* before = nullptr; Held * call : calls) {
    if (Held* last = std::exchange(before, call); last != nullptr && repeats(*call, *last)) {
      key_.push_back(touches_anything - 1);
      continue;
    }
    const Queue& stream = stream_of(*call);
    if (stream.priority != priority || call->grid.count() > UINT16_MAX) return false;
    add_shape(key_, *call);
    key_.push_back(size_class(*call) << 32 | stream.number);
    const std::size_t size = key_.size();
    const auto add = [&](std::uint64_t allocation, Study::Touch touch) {
      key_.push_back(allocation << 16 | touch.offset | 1ULL << 63);
    };
    if (for_each_touch(*call, add)) continue;
    key_.resize(size);
    key_.push_back(touches_anything);
  }
  return true;
}

Program Footprint::program(Calls calls) {
  Program program;
  std::vector<Access> accesses;
  for (const Held* call : calls) {
    const std::uintptr_t first = std::uintptr_t{stream_of(*call).number + 1} << 32;
    accesses.assign(1, {{first + UINT32_MAX - 1, first + UINT32_MAX}});  // ties even an idle one to a barrier
    const auto add = [&](std::uint32_t allocation, Study::Touch touch) {
      accesses.push_back({{first + allocation, first + allocation + 1}, touch.writes});
    };
    if (!for_each_touch(*call, add)) accesses.assign(1, {{first, first + UINT32_MAX}, true});
    const Operation operation = call->operation();
    program.add({.operation = operation,
                 .duration_us = expected_us(operation, call->shape != nullptr ? call->kernel()->sms : 1)},
                {}, accesses);
  }
  return program;
}

void Footprint::forget(calls::Changes changes, void* object) {
  if (changes == calls::Changes::stream) by_stream_.erase(static_cast<CUstream>(object));
  if (changes != calls::Changes::memory) return;
  by_address_.clear();
  by_stream_.clear();  // a call that is not known may have set a priority
}

}  // namespace abreast::detail::gate
