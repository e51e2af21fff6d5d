#include "recorder/api_calls.hpp"

#include <algorithm>
#include <utility>

#include "recorder/callback_names.hpp"

namespace abreast::detail::recorder {
namespace {

constexpr std::array domains{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};

// The runtime's functions call the driver's.
struct OpenCalls {
  spool::Time session = 0;
  std::size_t depth = 0;
  std::array<spool::Time, 4> starts{};
  std::uint32_t outer_correlation = 0;

  SpoolWriter::Ticket last_poll;
  spool::Time last_poll_end = 0;
};
thread_local OpenCalls open_calls;

}  // namespace

ApiCalls::Use ApiCalls::use_of(std::string_view name) {
  name.remove_prefix(std::min<std::size_t>(name.size(), name.starts_with("cuda") ? 4 : 2));
  const auto is = [&](auto... starts) { return (name.starts_with(starts) || ...); };
  if (is("LaunchHostFunc")) return Use::other;
  if (is("Launch", "GraphLaunch")) return Use::launch;
  if (is("EventQuery", "StreamQuery")) return Use::poll;
  if (is("EventRecord")) return Use::record_event;
  if (is("StreamWaitEvent")) return Use::wait_for_event;
  if (is("StreamSynchronize")) return Use::wait_for_stream;
  if (is("Memcpy", "Memset", "DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize", "EventSynchronize",
         "ModuleLoad", "LibraryLoad", "FuncLoad"))
    return Use::other;
  // Lazy loading happens in these too.
  if (is("ModuleGetFunction", "KernelGetFunction", "LibraryGetKernel", "GetKernel", "FuncGetAttributes"))
    return Use::other;
  const bool allocates = is("Malloc", "Free", "HostAlloc", "HostRegister", "HostUnregister", "MemAlloc",
                            "MemFree", "MemHostAlloc", "MemHostRegister", "MemHostUnregister", "MemCreate",
                            "MemMap", "MemUnmap", "MemRelease", "MemSetAccess");
  return allocates && !name.ends_with("Async") ? Use::other : Use::ignored;
}

ApiCalls::ApiCalls(const Cupti& cupti, SpoolWriter& spool, CallSites& sites)
    : cupti_(cupti), spool_(spool), sites_(sites) {
  for (std::size_t domain = 0; domain < domains.size(); ++domain) {
    functions_[domain].resize(most_callbacks);
    for_each_callback(cupti, domains[domain], [&](CUpti_CallbackId id, std::string_view whole) {
      const std::string_view name = whole.substr(0, whole.find('_'));
      if (const Use use = use_of(name); use != Use::ignored)
        functions_[domain][id] = {use, whole.find("_pt") != std::string_view::npos, spool.text(name)};
    });
  }
}

void ApiCalls::enable(CUpti_SubscriberHandle subscriber) const {
  for (std::size_t domain = 0; domain < domains.size(); ++domain) {
    for (CUpti_CallbackId id = 0; id < functions_[domain].size(); ++id) {
      if (functions_[domain][id].use != Use::ignored)
        cupti_.enable_callback(1, subscriber, domains[domain], id);
    }
  }
}

// In the driver and the runtime alike, these functions' handles are their first parameters.
void ApiCalls::read_arguments(const Function& function, const CUpti_CallbackData& data,
                              spool::Call& call) const {
  if (function.use == Use::launch) call.role = spool::Call::Role::launches;
  if (function.use < Use::record_event) return;
  const auto* handles = static_cast<void* const*>(data.functionParams);
  const bool records = function.use == Use::record_event;
  call.role = records ? spool::Call::Role::records_event : spool::Call::Role::waits;
  if (function.use != Use::wait_for_stream)
    call.event = reinterpret_cast<std::uintptr_t>(handles[records ? 0 : 1]);
  auto* const stream = static_cast<CUstream>(handles[records ? 1 : 0]);
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  if (cupti_.stream_id(is_default ? data.context : nullptr, stream, function.has_stream_per_thread ? 1 : 0,
                       &call.stream) != CUPTI_SUCCESS)
    call.stream = spool::no_stream;
}

void ApiCalls::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  constexpr spool::Time longest_pause_in_a_poll = 100'000;
  const Function& function = functions_[domain == domains[0] ? 0 : 1][id];
  if (function.use == Use::ignored) return;
  OpenCalls& open = open_calls;
  if (open.session != started_) open = {.session = started_, .last_poll = {}};
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (open.depth == 0) open.outer_correlation = data.correlationId;
    const bool is_part_of_the_outer = open.depth != 0 && data.correlationId == open.outer_correlation;
    if (open.depth < open.starts.size() && !is_part_of_the_outer) open.starts[open.depth] = now();
    ++open.depth;
    return;
  }
  if (open.depth == 0) return;
  if (--open.depth >= open.starts.size()) return;
  if (open.depth != 0 && data.correlationId == open.outer_correlation) return;

  spool::Call call{.start = open.starts[open.depth],
                   .end = now(),
                   .name = function.name,
                   .thread = thread_id(),
                   .correlation = data.correlationId};
  if (function.use == Use::poll) {
    // A loop that spins on one would fill the spool in a minute.
    const bool goes_on = call.start - std::exchange(open.last_poll_end, call.end) < longest_pause_in_a_poll;
    if (open.depth != 0 || (goes_on && spool_.extend(open.last_poll, call.end))) return;
  }
  // A call that failed may have been given any handle.
  if (*static_cast<const int*>(data.functionReturnValue) == 0) read_arguments(function, data, call);
  if (open.depth == 0 && function.use != Use::record_event) call.site = sites_.here();
  const SpoolWriter::Ticket ticket = spool_.add(call);
  open.last_poll = function.use == Use::poll ? ticket : SpoolWriter::Ticket{};
}

}  // namespace abreast::detail::recorder
