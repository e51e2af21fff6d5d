#include "gate/known.hpp"

#include <algorithm>
#include <climits>

#include "gate/held_calls.hpp"
#include "loader/parameters.hpp"

namespace abreast::detail::gate {
namespace {

bool is_a_valid_grid(std::array<unsigned, 3> grid) {
  return std::ranges::count(grid, 0U) == 0 && grid[0] <= INT_MAX && grid[1] <= UINT16_MAX &&
         grid[2] <= UINT16_MAX;
}

bool has_all_arguments(const LaunchCall& launch, const SeenKernel& kernel) {
  const std::size_t count = kernel.device.description.signature.parameters.size();
  return launch.extra != nullptr || count == 0 ||
         (launch.parameters != nullptr &&
          std::ranges::count(std::span(launch.parameters, count), nullptr) == 0);
}

// 0 for one that names another object, or needs all blocks at once. NCCL's launches have one of those.
std::size_t words_in(const CUlaunchAttribute& attribute) {
  switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      return 3;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
      return attribute.value.cooperative == 0 ? 1 : 0;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
      return 1;
    default:
      return 0;
  }
}

void look_for_ptx_of(SeenKernel& kernel) {
  const bool is_promised = kernel.is_promised_ptx();
  kernel.had_ptx = kernel.code && kernel.code->has_ptx(kernel.built_for);
  kernel.may_overlap = kernel.had_ptx || is_promised;
}

}  // namespace

std::optional<Known::LaunchKey> Known::key_of(const Call& call, CUcontext context) {
  const auto& launch = std::get<LaunchCall>(call.what);
  std::size_t attributes = 0;
  if (!call.attributes.empty()) {
    std::vector<unsigned> words(launch.grid.begin(), launch.grid.end());
    for (const CUlaunchAttribute& each : call.attributes) {
      if (each.id == CU_LAUNCH_ATTRIBUTE_IGNORE) continue;
      const std::size_t size = words_in(each);
      if (size == 0) return std::nullopt;
      words.push_back(each.id);
      words.resize(words.size() + size);
      std::memcpy(&words[words.size() - size], &each.value, size * sizeof(unsigned));
    }
    attributes = attribute_sets_.try_emplace(std::move(words), attribute_sets_.size() + 1).first->second;
  }
  std::int64_t buffer_size = -1;
  if (launch.extra != nullptr) {
    const auto buffer = buffer_in(launch.extra);
    if (!buffer || launch.parameters != nullptr) return std::nullopt;
    buffer_size = std::ssize(*buffer);
  }
  const auto [x, y, z] = launch.block;
  return LaunchKey{launch.function, context, x, y, z, launch.shared_bytes, buffer_size, attributes};
}

const Shape* Known::shape_of(const Call& launch, CUcontext context) {
  const std::optional<LaunchKey> key = key_of(launch, context);
  if (!key) return &never_held_;
  if (last_shape_ == nullptr || last_shape_->first != *key) {
    const auto found = shapes_.find(*key);
    if (found == shapes_.end()) return nullptr;
    last_shape_ = &*found;
  }
  return last_shape_->second.accepted_in == era_ ? &last_shape_->second : nullptr;
}

bool Known::accepts(const Call& call, CUcontext context, const Shape* shape) {
  const auto is_own = [&](CUevent event) {
    const auto found = events_.find(event);
    return found != events_.end() && found->second == context;
  };
  const Overloaded is_accepted{
      [&](const LaunchCall& launch) {
        return shape != nullptr && shape->kernel != nullptr && is_a_valid_grid(launch.grid) &&
               has_all_arguments(launch, *shape->kernel);
      },
      [&](const CopyCall& copy) {
        return is_on_device(copy.to, copy.bytes, context) && is_on_device(copy.from, copy.bytes, context);
      },
      [&](const FillCall& fill) {
        return fill.to % fill.width == 0 && fill.count <= SIZE_MAX / fill.width &&
               is_on_device(fill.to, fill.count * fill.width, context);
      },
      [&](const BlockShapeCall& each) {
        return block_shapes_.contains({each.function, context, each.block});
      },
      [&](const auto& on_an_event) { return is_own(on_an_event.event); }};
  return is_in_context(call.stream, context) && std::visit(is_accepted, call.what);
}

bool Known::is_a_download(const CopyCall& copy, CUcontext context, bool may_be_pinned) {
  unsigned type = 0;
  void* value = &type;
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  return copy.to != 0 && is_on_device(copy.from, copy.bytes, context) &&
         driver_.cuPointerGetAttributes(1, &which, &value, copy.to) == CUDA_SUCCESS &&
         (type == 0 || (may_be_pinned && type == CU_MEMORYTYPE_HOST));
}

void Known::learn(const BlockShapeCall& shape, CUcontext context) {
  block_shapes_.emplace(shape.function, context, shape.block);
}

// A kernel with clusters takes only some grids, and a graph could not take a buffer that is too short.
void Known::learn_launch(const Call& call, CUcontext context) {
  const auto& launch = std::get<LaunchCall>(call.what);
  const std::optional<LaunchKey> key = key_of(call, context);
  if (!key) return;
  const std::int64_t buffer_size = std::get<std::int64_t>(*key);
  SeenKernel* kernel = kernel_of(launch.function, context);
  const bool is_special =
      kernel == nullptr ||
      (call.attributes.empty() &&
       attribute(kernel->device.function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) != 0) ||
      (buffer_size >= 0 && buffer_size < kernel->device.description.signature.size);
  const auto [x, y, z] = launch.block;
  const Shape shape{
      is_special ? nullptr : kernel, launch.function, {x, y, z},
      launch.shared_bytes,           buffer_size,     {call.attributes.begin(), call.attributes.end()}};
  // Held calls may be reading an old one.
  Shape& known = shapes_.try_emplace(*key, shape).first->second;
  if (known.kernel == shape.kernel) known.accepted_in = era_;
}

SeenKernel* Known::kernel_of(CUfunction handle, CUcontext context) {
  const auto [entry, is_new] = kernels_.try_emplace({handle, context});
  if (!is_new || describe(handle, entry->second)) return &entry->second;
  kernels_.erase(entry);
  return nullptr;
}

void Known::look_for_ptx() {
  for (auto& [key, kernel] : kernels_) {
    if (!kernel.had_ptx) look_for_ptx_of(kernel);
  }
}

// Another process may wait for a shared event as soon as this one says that it has been recorded.
void Known::learn(CUevent event, unsigned flags, CUcontext context) {
  events_.erase(event);
  if ((flags & CU_EVENT_INTERPROCESS) == 0) events_.emplace(event, context);
}

bool Known::is_full() const { return shapes_.size() + block_shapes_.size() >= costs::most_known_launches; }

int Known::attribute(CUfunction function, CUfunction_attribute which) const {
  int value = 0;
  driver_.cuFuncGetAttribute(&value, which, function);
  return value;
}

bool Known::describe(CUfunction handle, SeenKernel& kernel) const {
  std::size_t offset = 0;
  std::size_t size = 0;
  CUfunction& function = kernel.device.function;
  if (driver_.cuFuncGetParamInfo(handle, 0, &offset, &size) == CUDA_SUCCESS ||
      driver_.cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(handle)) != CUDA_SUCCESS)
    function = handle;
  const char* symbol = nullptr;
  if (driver_.cuFuncGetName(&symbol, function) != CUDA_SUCCESS) return false;
  kernel.device.description.symbol = symbol;

  Signature& signature = kernel.device.description.signature;
  std::vector<ParameterPlace> places;
  const CUresult status = read_parameter_places(driver_.cuFuncGetParamInfo, function, places);
  for (const ParameterPlace& place : places) {
    signature.parameters.push_back({.offset = place.offset, .size = place.size});
    signature.size = place.offset + place.size;
  }

  const auto of_the_gpu = [&](CUdevice_attribute which) {
    CUdevice device = 0;
    int value = 0;
    driver_.cuCtxGetDevice(&device);
    driver_.cuDeviceGetAttribute(&value, which, device);
    return static_cast<std::uint32_t>(value);
  };
  kernel.sms = of_the_gpu(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  kernel.device.max_shared_bytes =
      of_the_gpu(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
      static_cast<std::uint32_t>(attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  kernel.built_for = {attribute(function, CU_FUNC_ATTRIBUTE_PTX_VERSION),
                      attribute(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION)};
  kernel.code = code_.find(handle);
  look_for_ptx_of(kernel);
  return status == CUDA_SUCCESS;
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
  unsigned is_synchronous = 0;
  std::array<CUdeviceptr, 2> starts{};
  std::array<std::size_t, 2> sizes{};
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,  CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                        CU_POINTER_ATTRIBUTE_IS_MANAGED,   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        CU_POINTER_ATTRIBUTE_RANGE_SIZE,   CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                        CU_POINTER_ATTRIBUTE_MAPPING_SIZE, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS};
  std::array<void*, attributes.size()> values{&type,        &reachable_at, &is_managed, starts.data(),
                                              sizes.data(), &starts[1],    &sizes[1],   &is_synchronous};
  unsigned flags = 0;
  if (driver_.cuCtxGetFlags(&flags) != CUDA_SUCCESS || (flags & CU_CTX_SYNC_MEMOPS) != 0 ||
      driver_.cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), address) !=
          CUDA_SUCCESS ||
      type != CU_MEMORYTYPE_DEVICE || reachable_at != address || is_managed != 0 || is_synchronous != 0)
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
    ++era_;
    block_shapes_.clear();
  }
  if (changes == stream) streams_.erase(static_cast<CUstream>(object));
  if (changes == event) events_.erase(static_cast<CUevent>(object));
  if (changes != everything) return;
  last_shape_ = nullptr;
  shapes_.clear();
  attribute_sets_.clear();
  kernels_.clear();
  streams_.clear();
  events_.clear();
}

}  // namespace abreast::detail::gate
