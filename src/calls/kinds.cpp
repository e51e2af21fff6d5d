#include "calls/kinds.hpp"

#include <algorithm>
#include <array>

namespace abreast::detail::calls {
namespace {

struct Row {
  std::string_view name;  // without "cu" and "Async". A star at the end matches anything
  Kind kind = Kind::harmless;
};

using enum Kind;
// clang-format off
constexpr auto rows = std::to_array<Row>({
    {"LaunchKernel", launch}, {"LaunchKernelEx", launch_ex}, {"LaunchCooperativeKernel", launch_cooperative},
    {"Memcpy", copy}, {"MemcpyDtoD", copy}, {"MemsetD8", fill_8}, {"MemsetD16", fill_16}, {"MemsetD32", fill_32},
    {"MemAlloc", allocate}, {"MemAllocFromPool", allocate}, {"MemFree", Kind::free},
    {"StreamCreate", create_stream}, {"StreamCreateWithPriority", create_stream},
    {"EventRecord", record_event}, {"EventRecordWithFlags", record_event}, {"StreamWaitEvent", wait_for_event},
    {"EventQuery", query_event}, {"StreamQuery", query_stream},
    {"CtxSynchronize", host_waits}, {"StreamSynchronize", host_waits}, {"EventSynchronize", host_waits},
    {"EventElapsedTime", host_waits}, {"MemcpyDtoH", download}, {"MemcpyHtoD", upload},
    {"ModuleLoad*", load_code}, {"ModuleUnload", load_code}, {"LibraryLoad*", load_code}, {"LibraryUnload", load_code},
    {"Link*", load_code},

    {"Init"}, {"DriverGet*"}, {"Get*"}, {"DeviceGet*"}, {"DeviceTotalMem"}, {"DeviceCanAccessPeer"},
    {"DeviceComputeCapability"}, {"DevicePrimaryCtxGetState"}, {"DevicePrimaryCtxRetain"}, {"DevicePrimaryCtxRelease"},
    {"CtxGet*"}, {"CtxSetCurrent"}, {"CtxPushCurrent"}, {"CtxPopCurrent"}, {"ThreadExchangeStreamCaptureMode"},
    {"ModuleGet*"}, {"LibraryGet*"}, {"KernelGet*"}, {"KernelSet*"}, {"FuncGet*"}, {"FuncSet*"}, {"FuncIsLoaded"},
    {"FuncLoad"}, {"Occupancy*"}, {"PointerGet*"}, {"MemGet*"}, {"MemPoolGet*"}, {"MemHostGet*"}, {"StreamGet*"},
    {"StreamIsCapturing"}, {"StreamDestroy"}, {"EventCreate"}, {"EventDestroy"}, {"TensorMapEncode*"},
    {"GraphDestroy"}, {"GraphExecDestroy"},
});
// clang-format on

}  // namespace

Function function_named(std::string_view name) {
  Function function{.has_thread_stream = name.ends_with("_ptsz") || name.ends_with("_ptds")};
  name = name.substr(0, name.find('_'));
  if (name.starts_with("cu")) name.remove_prefix(2);
  function.is_async = name.ends_with("Async");
  if (function.is_async) name.remove_suffix(std::string_view("Async").size());
  const auto* row = std::ranges::find_if(rows, [&](const Row& each) {
    return each.name.ends_with('*') ? name.starts_with(each.name.substr(0, each.name.size() - 1))
                                    : name == each.name;
  });
  if (row != rows.end()) function.kind = row->kind;
  return function;
}

}  // namespace abreast::detail::calls
