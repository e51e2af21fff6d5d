#include "calls/decoder.hpp"

#include <cupti.h>
#include <fmt/core.h>

#include <utility>

namespace abreast::detail::calls {
namespace {

constexpr std::string_view reads_on_the_host =
    "copies from the GPU to the host, as float(x), x.item(), x.get() and `if x` do. Keep the value on the "
    "GPU, and "
    "read it outside the function";
constexpr std::string_view uploads =
    "copies from the host to the GPU, and a replay would not see new data. Upload it outside the function, "
    "and pass "
    "the array in";

}  // namespace

void Decoder::add(std::string_view name, const void* parameters, CUcontext context) {
  function_ = function_named(name);
  is_in_our_context_ = context == context_;
  if (!is_refused()) decode(name, parameters);
}

void Decoder::decode(std::string_view name, const void* parameters) {
  const bool owed_a_wait = function_.kind != Kind::harmless && std::exchange(owes_a_wait_, false);
  switch (function_.kind) {
    case Kind::harmless:
      return;
    case Kind::launch:
    case Kind::launch_ex:
    case Kind::launch_cooperative:
    case Kind::copy:
    case Kind::fill_8:
    case Kind::fill_16:
    case Kind::fill_32:
      return add_queued(reader_.read(function_, parameters));
    case Kind::allocate: {
      const auto* call = static_cast<const cuMemAlloc_v2_params*>(parameters);
      live_.insert(*call->dptr);
      return decoded_.blocks.push_back({*call->dptr, *call->dptr + call->bytesize});
    }
    case Kind::free:
      decoded_.blocks_freed += live_.erase(static_cast<const cuMemFree_v2_params*>(parameters)->dptr);
      return order_.note_all_finished();  // its memory may come back, on any stream
    case Kind::create_stream:
      created_.insert(*static_cast<const cuStreamCreate_params*>(parameters)->phStream);
      return;
    case Kind::record_event: {
      const auto* call = static_cast<const cuEventRecord_params*>(parameters);
      return order_.record(call->hEvent, stream_meant(function_, call->hStream));
    }
    case Kind::wait_for_event: {
      const auto* call = static_cast<const cuStreamWaitEvent_params*>(parameters);
      return order_.wait(stream_meant(function_, call->hStream), call->hEvent);
    }
    case Kind::query_event:
      return order_.note_finished(static_cast<const cuEventQuery_params*>(parameters)->hEvent);
    case Kind::query_stream:
      return order_.note_finished(
          stream_meant(function_, static_cast<const cuStreamQuery_params*>(parameters)->hStream));
    case Kind::host_waits:
      if (owed_a_wait && name.starts_with("cuStreamSynchronize")) return order_.note_all_finished();
      return refuse("waits for the GPU, so the host may then read what it wrote. Wait outside the function");
    case Kind::download:
      return refuse(std::string(reads_on_the_host));
    case Kind::upload:
      return add_upload(*reader_.read(function_, parameters));
    case Kind::load_code:
      return refuse("loads or unloads a kernel. Compile it once, outside the function");
    case Kind::unknown:
      return refuse(
          fmt::format("calls {}, which cannot be replayed. Move that work out of the function", name));
  }
}

void Decoder::add_queued(const std::optional<Queued>& queued) {
  if (!queued || !queued->fits_a_graph)
    return refuse(
        "launches a kernel in a way that a graph cannot repeat. Move that launch out of the function");
  const auto is_on_device = [&](const void* address) {
    const auto allocation = device_.allocation_at(address);
    return allocation && allocation->memory == Memory::device;
  };
  if (const auto* fill = std::get_if<Fill>(&queued->operation); fill != nullptr && fill->bytes == 0) return;
  if (const auto* copy = std::get_if<Copy>(&queued->operation)) {
    if (copy->bytes == 0) return;
    if (!is_on_device(copy->to)) return refuse(std::string(reads_on_the_host));
    if (!is_on_device(copy->from)) return refuse(std::string(uploads));
  }
  add_operation(queued->operation, queued->stream);
}

void Decoder::add_upload(const Queued& queued) {
  const auto [to, from, bytes] = std::get<Copy>(queued.operation);
  if (bytes == 0) return;
  uploaded_bytes_ += bytes;
  if (uploads_ == Uploads::refused || uploaded_bytes_ > costs::most_replayed_upload)
    return refuse(std::string(uploads));
  const auto source = device_.allocation_at(from);
  if (source && source->memory != Memory::pinned) return refuse(std::string(uploads));
  if (source) decoded_.pinned_sources.push_back(range_at(from, bytes));
  owes_a_wait_ = !source;
  const std::span data(static_cast<const std::byte*>(from), bytes);
  decoded_.uploads.push_back({decoded_.program.size(), {data.begin(), data.end()}});
  add_operation(Copy{to, nullptr, bytes}, queued.stream);
}

void Decoder::add_operation(const Operation& operation, CUstream stream) {
  Program& program = decoded_.program;
  if (!is_in_our_context_) {
    return refuse(
        "works on another GPU, or in another CUDA context, than abreast started in. Keep the function to "
        "one, and "
        "with PyCUDA import pycuda.autoinit first");
  }
  if (program.size() == costs::most_watched_operations)
    return refuse(
        fmt::format("queues over {} operations. Replay one turn of its loop instead", program.size()));
  const StreamOrder::Nodes ahead = order_.add(program.size(), stream);
  program.add({.operation = operation});
  for (const std::uint32_t node : ahead) program.follow({node});
}

void Decoder::refuse(std::string why) {
  if (!is_refused()) decoded_.why_not = std::move(why);
}

Decoded Decoder::finish() && {
  if (order_.waits_for_the_outside())
    refuse("waits for an event that was recorded outside it. Make that wait before the call");
  decoded_.streams = order_.streams();
  std::erase_if(decoded_.streams, [&](CUstream stream) { return created_.contains(stream); });
  return std::move(decoded_);
}

}  // namespace abreast::detail::calls
