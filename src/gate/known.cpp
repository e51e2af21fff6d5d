#include "gate/known.hpp"

#include <algorithm>
#include <climits>

#include "program/operation.hpp"

namespace abreast::detail::gate {
namespace {

bool is_a_valid_grid(std::array<unsigned, 3> grid) {
  return std::ranges::count(grid, 0U) == 0 && grid[0] <= INT_MAX && grid[1] <= UINT16_MAX &&
         grid[2] <= UINT16_MAX;
}

}  // namespace

std::optional<std::span<const std::byte>> buffer_in(void** extra) {
  const std::byte* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      size = static_cast<const std::size_t*>(extra[1]);
    } else {
      return std::nullopt;
    }
  }
  if (size == nullptr || (buffer == nullptr && *size != 0)) return std::nullopt;
  return std::span(buffer, *size);
}

std::optional<Known::LaunchKey> Known::key_of(const LaunchCall& launch, CUcontext context) {
  std::int64_t buffer_size = -1;
  if (launch.extra != nullptr) {
    const auto buffer = buffer_in(launch.extra);
    if (!buffer || launch.parameters != nullptr) return std::nullopt;
    buffer_size = std::ssize(*buffer);
  }
  const auto [x, y, z] = launch.block;
  return LaunchKey{launch.function, context, x, y, z, launch.shared_bytes, buffer_size};
}

const Known::Places* Known::accepts(const Call& call, CUcontext context) {
  static const Places none;
  if (!is_in_context(call.stream, context)) return nullptr;
  const auto if_so = [](bool is_accepted) { return is_accepted ? &none : nullptr; };
  const auto is_own = [&](CUevent event) {
    const auto found = events_.find(event);
    return found != events_.end() && found->second == context;
  };
  const auto for_launch = [&](const LaunchCall& launch) -> const Places* {
    const auto key = key_of(launch, context);
    const auto found = key ? launches_.find(*key) : launches_.end();
    if (found == launches_.end() || !found->second || !is_a_valid_grid(launch.grid)) return nullptr;
    if (launch.extra != nullptr || found->second->empty()) return &*found->second;
    const bool has_all =
        launch.parameters != nullptr &&
        std::ranges::count(std::span(launch.parameters, found->second->size()), nullptr) == 0;
    return has_all ? &*found->second : nullptr;
  };
  return std::visit(Overloaded{for_launch,
                               [&](const CopyCall& copy) {
                                 return if_so(is_on_device(copy.to, copy.bytes, context) &&
                                              is_on_device(copy.from, copy.bytes, context));
                               },
                               [&](const FillCall& fill) {
                                 return if_so(fill.to % fill.width == 0 &&
                                              fill.count <= SIZE_MAX / fill.width &&
                                              is_on_device(fill.to, fill.count * fill.width, context));
                               },
                               [&](const RecordCall& record) { return if_so(is_own(record.event)); },
                               [&](const BlockShapeCall& shape) {
                                 return if_so(block_shapes_.contains({shape.function, context, shape.block}));
                               },
                               [&](const WaitCall& wait) { return if_so(is_own(wait.event)); }},
                    call.what);
}

void Known::learn(const BlockShapeCall& shape, CUcontext context) {
  block_shapes_.emplace(shape.function, context, shape.block);
}

void Known::learn(const LaunchCall& launch, CUcontext context) {
  const auto key = key_of(launch, context);
  if (key && !launches_.contains(*key)) launches_.emplace(*key, places_of(launch.function));
}

// Another process may wait for a shared event as soon as this one says that it has been recorded.
void Known::learn(CUevent event, unsigned flags, CUcontext context) {
  events_.erase(event);
  if ((flags & CU_EVENT_INTERPROCESS) == 0) events_.emplace(event, context);
}

bool Known::is_special(const LaunchCall& launch, CUcontext context) const {
  const auto key = key_of(launch, context);
  const auto found = key ? launches_.find(*key) : launches_.end();
  return !key || (found != launches_.end() && !found->second);
}

bool Known::is_full() const { return launches_.size() + block_shapes_.size() >= costs::most_known_launches; }

// Nothing for a kernel with clusters, which takes only some grids.
std::optional<Known::Places> Known::places_of(CUfunction handle) const {
  Place place;
  CUfunction function = nullptr;
  if (driver_.cuFuncGetParamInfo(handle, 0, &place.offset, &place.size) == CUDA_SUCCESS ||
      driver_.cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(handle)) != CUDA_SUCCESS)
    function = handle;
  int threads = 0;
  int cluster = 0;
  driver_.cuFuncGetAttribute(&cluster, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, function);
  if (cluster != 0 ||
      driver_.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function) != CUDA_SUCCESS)
    return std::nullopt;

  Places places;
  CUresult status = CUDA_SUCCESS;
  while ((status = driver_.cuFuncGetParamInfo(function, places.size(), &place.offset, &place.size)) ==
         CUDA_SUCCESS)
    places.push_back(place);
  // The driver tells their number only by refusing the one after the last.
  return status == CUDA_ERROR_INVALID_VALUE ? std::optional(std::move(places)) : std::nullopt;
}

bool Known::is_in_context(CUstream stream, CUcontext context) {
  if (stream == nullptr) return context != nullptr;
  const auto [known, is_new] = streams_.try_emplace(stream);
  if (is_new && driver_.cuStreamGetCtx(stream, &known->second) != CUDA_SUCCESS) known->second = nullptr;
  return context != nullptr && known->second == context;
}

// An allocation may be a part of a mapping, and for memory that was mapped by hand it is the other way round.
bool Known::is_on_device(CUdeviceptr address, std::size_t bytes, CUcontext context) {
  if (bytes == 0 || address + bytes < address) return false;
  const auto known = allocations_.upper_bound({context, address});
  if (known != allocations_.end() && known->first.first == context && known->second <= address &&
      address + bytes <= known->first.second)
    return true;

  unsigned type = 0;
  CUdeviceptr reachable_at = 0;
  unsigned is_managed = 0;
  std::array<CUdeviceptr, 2> starts{};
  std::array<std::size_t, 2> sizes{};
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                        CU_POINTER_ATTRIBUTE_IS_MANAGED,  CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        CU_POINTER_ATTRIBUTE_RANGE_SIZE,  CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                        CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
  std::array<void*, attributes.size()> values{&type,        &reachable_at, &is_managed, starts.data(),
                                              sizes.data(), &starts[1],    &sizes[1]};
  if (driver_.cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), address) !=
          CUDA_SUCCESS ||
      type != CU_MEMORYTYPE_DEVICE || reachable_at != address || is_managed != 0)
    return false;
  const CUdeviceptr start = std::max(starts[0], starts[1]);
  const CUdeviceptr end = std::min(starts[0] + sizes[0], starts[1] + sizes[1]);
  if (start < end) allocations_[{context, end}] = start;
  return start <= address && address + bytes <= end;
}

void Known::forget(calls::Changes changes, void* object) {
  using enum calls::Changes;
  if (changes == memory || changes == everything) allocations_.clear();
  if (changes == kernel || changes == everything) {
    launches_.clear();
    block_shapes_.clear();
  }
  if (changes == stream) streams_.erase(static_cast<CUstream>(object));
  if (changes == event) events_.erase(static_cast<CUevent>(object));
  if (changes != everything) return;
  streams_.clear();
  events_.clear();
}

}  // namespace abreast::detail::gate
