#include "calls/kinds.hpp"

#include <algorithm>
#include <array>

namespace abreast::detail::calls {
namespace {

struct Row {
  std::string_view name;  // without "cu" and "Async". A star at the end matches anything
  Kind kind = Kind::harmless;
  Changes changes = Changes::nothing;
};

using enum Kind;
using enum Changes;
// clang-format off
constexpr auto rows = std::to_array<Row>({
    {"LaunchKernel", launch}, {"LaunchKernelEx", launch_ex}, {"LaunchCooperativeKernel", launch_cooperative},
    {"Memcpy", copy}, {"MemcpyDtoD", copy}, {"MemsetD8", fill_8}, {"MemsetD16", fill_16}, {"MemsetD32", fill_32},
    {"MemAlloc", allocate, memory}, {"MemAllocFromPool", allocate, memory}, {"MemFree", Kind::free, memory},
    {"StreamCreate", create_stream}, {"StreamCreateWithPriority", create_stream},
    {"EventRecord", record_event}, {"EventRecordWithFlags", record_event}, {"StreamWaitEvent", wait_for_event},
    {"EventQuery", query_event}, {"StreamQuery", query_stream},
    {"CtxSynchronize", host_waits}, {"StreamSynchronize", host_waits}, {"EventSynchronize", host_waits},
    {"EventElapsedTime", host_waits}, {"MemcpyDtoH", download}, {"MemcpyHtoD", upload},
    {"ModuleLoad*", load_code}, {"LibraryLoad*", load_code}, {"Link*", load_code},
    {"ModuleUnload", load_code, everything}, {"LibraryUnload", load_code, everything},

    {"CtxDestroy", unknown, everything}, {"CtxDetach", unknown, everything}, {"GreenCtxDestroy", unknown, everything},
    {"DevicePrimaryCtxReset", unknown, everything}, {"CtxSetLimit", unknown, kernel},
    {"TexRefSet*", unknown, texture_reference}, {"SurfRefSet*", unknown, texture_reference},
    {"LaunchHostFunc", unknown, queues_a_host_function}, {"StreamAddCallback", unknown, queues_a_host_function},
    {"StreamBeginCapture*", unknown, begins_a_capture}, {"StreamEndCapture", unknown, ends_a_capture},
    {"DevicePrimaryCtxRelease", harmless, everything}, {"StreamDestroy", harmless, stream},
    {"EventDestroy", harmless, event}, {"FuncSet*", harmless, kernel}, {"KernelSet*", harmless, kernel},

    {"Init"}, {"DriverGet*"}, {"Get*"}, {"DeviceGet*"}, {"DeviceTotalMem"}, {"DeviceCanAccessPeer"},
    {"DeviceComputeCapability"}, {"DevicePrimaryCtxGetState"}, {"DevicePrimaryCtxRetain"},
    {"CtxGet*"}, {"CtxSetCurrent"}, {"CtxPushCurrent"}, {"CtxPopCurrent"}, {"ThreadExchangeStreamCaptureMode"},
    {"ModuleGet*"}, {"LibraryGet*"}, {"KernelGet*"}, {"FuncGet*"}, {"FuncIsLoaded"},
    {"FuncLoad"}, {"Occupancy*"}, {"PointerGet*"}, {"MemGet*"}, {"MemPoolGet*"}, {"MemHostGet*"}, {"StreamGet*"},
    {"StreamIsCapturing"}, {"EventCreate"}, {"TensorMapEncode*"},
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
  if (row == rows.end()) return function;
  function.kind = row->kind;
  function.changes = row->changes;
  return function;
}

}  // namespace abreast::detail::calls
