#pragma once

#include <cstdint>
#include <string_view>

namespace abreast::detail::calls {

/// What a call to the driver means for work that is to be run again.
enum class Kind : std::uint8_t {
  unknown,
  harmless,
  launch,
  launch_ex,
  launch_cooperative,
  copy,
  fill_8,
  fill_16,
  fill_32,
  allocate,
  free,
  create_stream,
  record_event,
  wait_for_event,
  query_event,
  query_stream,
  host_waits,
  download,
  upload,
  load_code,
};

/// What a call may change or destroy, beside queuing work. Held work may refer to it.
enum class Changes : std::uint8_t {
  nothing,
  memory,
  stream,  // its first argument
  event,   // the same
  kernel,  // which launches it takes
  everything,
  texture_reference,
  queues_a_host_function,
  begins_a_capture,
  ends_a_capture,
};

struct Function {
  Kind kind = Kind::unknown;
  Changes changes = Changes::memory;
  bool is_async = false;           // it takes a stream
  bool has_thread_stream = false;  // stream 0 is the thread's own, not the legacy one
};

/// The name may have its version and its suffix, as cuMemcpyDtoDAsync_v2_ptsz has.
Function function_named(std::string_view name);

}  // namespace abreast::detail::calls
