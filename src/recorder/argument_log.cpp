#include "recorder/argument_log.hpp"

#include <cupti.h>

#include <array>
#include <cstring>

#include "recorder/callback_names.hpp"

namespace abreast::detail::recorder {
namespace {

// Most integers are smaller, and most doubles look larger.
bool could_be_an_address(std::uint64_t word) { return word >> 32 != 0 && word >> 56 == 0; }

template <class Parameters>
const Parameters& as(const void* parameters) {
  return *static_cast<const Parameters*>(parameters);
}

}  // namespace

// Where a function has a second version, its first takes addresses of 32 bits.
ArgumentLog::Use ArgumentLog::use_of(std::string_view whole) {
  const bool is_second = whole.find("_v2") != std::string_view::npos;
  std::string_view name = whole.substr(0, whole.find('_'));
  if (name.ends_with("Async")) name.remove_suffix(std::string_view("Async").size());
  const auto is = [&](auto... names) { return ((name == names) || ...); };
  if (is("cuLaunchKernel")) return Use::launch;
  if (is("cuLaunchKernelEx")) return Use::launch_ex;
  if (is("cuLaunchCooperativeKernel")) return Use::launch_cooperative;
  if (is("cuMemcpy") || (is_second && is("cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD"))) return Use::copy;
  const bool is_async = whole.find("Async") != std::string_view::npos;
  if (is("cuMemsetD8", "cuMemsetD16", "cuMemsetD32") && (is_second || is_async)) return Use::fill;
  if (is("cuMemAllocManaged")) return Use::allocate_managed;
  if (is("cuMemHostAlloc", "cuMemAllocFromPool") ||
      (is("cuMemAlloc", "cuMemAllocHost") && (is_second || is_async)))
    return Use::allocate;
  if (is("cuMemAllocPitch") && is_second) return Use::allocate_rows;
  if (is("cuMemMap", "cuMemHostRegister")) return Use::map;
  return is("cuModuleUnload", "cuLibraryUnload", "cuCtxDestroy", "cuCtxDetach", "cuGreenCtxDestroy",
            "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxRelease")
             ? Use::unload
             : Use::ignored;
}

ArgumentLog::ArgumentLog(const Cupti& cupti, SpoolWriter& spool)
    : cupti_(cupti),
      spool_(spool),
      uses_(most_callbacks),
      of_a_function_(reinterpret_cast<decltype(of_a_function_)>(driver_.find("cuFuncGetParamInfo"))),
      of_a_kernel_(reinterpret_cast<decltype(of_a_kernel_)>(driver_.find("cuKernelGetParamInfo"))) {
  for_each_callback(cupti, CUPTI_CB_DOMAIN_DRIVER_API,
                    [&](CUpti_CallbackId id, std::string_view name) { uses_[id] = use_of(name); });
  if (of_a_function_ == nullptr || of_a_kernel_ == nullptr)
    spool.note(
        "has a driver that does not tell a kernel's parameters, so what its launches share is not "
        "known. Driver 550 and later do.");
}

void ArgumentLog::enable(CUpti_SubscriberHandle subscriber) const {
  for (CUpti_CallbackId id = 0; id < uses_.size(); ++id) {
    if (uses_[id] != Use::ignored) cupti_.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

// Arguments are read only once the driver has accepted them.
void ArgumentLog::on_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const Use use = uses_[id];
  if (use == Use::allocate_managed && !watches_migrations_.exchange(true)) watch_migrations();
  if (use == Use::unload) {
    // Its kernels' handles may be given to others.
    const std::lock_guard lock(mutex_);
    return places_.clear();
  }
  if (use == Use::ignored || data.callbackSite != CUPTI_API_EXIT || as<int>(data.functionReturnValue) != 0)
    return;
  const auto launch = [&](const auto& call, void** extra) {
    add_launch(data.correlationId, call.f, call.kernelParams, extra);
  };
  const void* given = data.functionParams;
  switch (use) {
    case Use::launch:
      return launch(as<cuLaunchKernel_params>(given), as<cuLaunchKernel_params>(given).extra);
    case Use::launch_ex:
      return launch(as<cuLaunchKernelEx_params>(given), as<cuLaunchKernelEx_params>(given).extra);
    case Use::launch_cooperative:
      return launch(as<cuLaunchCooperativeKernel_params>(given), nullptr);
    case Use::copy:  // those in all directions have one layout
      return add_addresses(data.correlationId, std::array{spool::Address{as<cuMemcpy_params>(given).dst, 0},
                                                          spool::Address{as<cuMemcpy_params>(given).src, 1}});
    case Use::fill:
      return add_addresses(data.correlationId, std::array{spool::Address{as<CUdeviceptr>(given)}});
    default:
      return add_allocation(use, given);
  }
}

// All but one begin with an address, or a place for one, and a size.
void ArgumentLog::add_allocation(Use use, const void* parameters) {
  if (use == Use::allocate_rows) {
    const auto& call = as<cuMemAllocPitch_v2_params>(parameters);
    spool_.add(spool::Allocation{*call.dptr, *call.pPitch * call.Height});
    return;
  }
  const auto& call = as<cuMemAlloc_v2_params>(parameters);
  spool_.add(spool::Allocation{use == Use::map ? as<CUdeviceptr>(parameters) : *call.dptr, call.bytesize});
}

// A launch may be given a function or a library's kernel.
bool ArgumentLog::read_places(CUfunction kernel, std::vector<ParameterPlace>& places) const {
  if (of_a_function_ == nullptr || of_a_kernel_ == nullptr) return false;
  const bool is_a_function = read_parameter_places(of_a_function_, kernel, places) == CUDA_SUCCESS;
  return (is_a_function && !places.empty()) ||
         read_parameter_places(of_a_kernel_, reinterpret_cast<CUkernel>(kernel), places) == CUDA_SUCCESS ||
         is_a_function;
}

void ArgumentLog::add_launch(std::uint32_t correlation, CUfunction kernel, void** arguments, void** extra) {
  std::unique_lock lock(mutex_);
  auto known = places_.find(kernel);
  if (known == places_.end()) {
    lock.unlock();
    std::vector<ParameterPlace> places;
    if (!read_places(kernel, places)) return;
    lock.lock();
    known = places_.insert_or_assign(kernel, std::move(places)).first;
  }
  const std::span<const std::byte> packed = packed_in(extra);
  std::uint64_t numbers = 0;
  found_.clear();
  for (std::uint32_t parameter = 0; parameter < known->second.size(); ++parameter) {
    const auto [start, size] = known->second[parameter];
    if (arguments == nullptr && start + size > packed.size()) break;
    const auto* bytes =
        arguments != nullptr ? static_cast<const std::byte*>(arguments[parameter]) : &packed[start];
    for (std::uint32_t offset = 0; offset < size; offset += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + offset, std::min<std::size_t>(sizeof word, size - offset));
      if (could_be_an_address(word)) {
        found_.push_back({word, parameter, offset});
      } else if (size == 4 || size == 8) {  // others are structures, whose padding holds anything
        numbers = (numbers ^ word) * 0x9E3779B97F4A7C15;
      }
    }
  }
  add_addresses(correlation, found_, static_cast<std::uint32_t>(numbers >> 32));
}

void ArgumentLog::add_addresses(std::uint32_t correlation, std::span<const spool::Address> addresses,
                                std::uint32_t numbers) {
  const std::string_view bytes(reinterpret_cast<const char*>(addresses.data()), addresses.size_bytes());
  spool_.add(spool::Arguments{correlation, spool_.text(bytes, spool::Text::Form::addresses), numbers});
}

// CUPTI takes this only after the driver has started, and programs with no managed memory should not pay.
void ArgumentLog::watch_migrations() {
  constexpr auto scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
  std::array<CUpti_ActivityUnifiedMemoryCounterConfig, 2> counters{
      {{scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, 0, 1},
       {scope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, 0, 1}}};
  if (cupti_.count_migrations(counters.data(), counters.size()) != CUPTI_SUCCESS ||
      cupti_.enable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) != CUPTI_SUCCESS)
    spool_.note(
        "uses managed memory, whose moves CUPTI cannot report on this machine. So page-migration "
        "cannot be seen.");
}

}  // namespace abreast::detail::recorder
