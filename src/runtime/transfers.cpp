#include "runtime/transfers.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "runtime/arguments.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/storage.hpp"

namespace abreast::detail {
namespace {

// Up to this size, host data passes through one pinned block, and its copy is a task like any other. Above
// it, or with this much staged already, the calling thread copies it when its turn comes, in bounded memory.
constexpr std::size_t max_staged_copy = std::size_t{4} << 20;
constexpr std::size_t max_staged_total = std::size_t{256} << 20;

constexpr Via as_source{.kind = Via::Kind::source};
constexpr Via as_destination{.kind = Via::Kind::destination};

void check_sizes(std::size_t to, std::size_t from) {
  if (to == from) return;
  throw ArgumentError(fmt::format(
      "copy: the destination has {} elements, but the source has {}. Slice the larger one.", to, from));
}

bool is_ready_here(const Scope& scope, const Access& access) {
  return scope.running != nullptr && scope.running->is_ready(access);
}

void copy_in(Device& device, const View& to, const void* from) {
  if (to.storage->memory == Memory::pinned) {
    std::memmove(to.data, from, to.bytes());
  } else {
    device.upload(to.data, from, to.bytes());
  }
}

void copy_out(Device& device, void* to, const View& from) {
  if (from.storage->memory == Memory::pinned) {
    std::memmove(to, from.data, from.bytes());
  } else {
    device.download(to, from.data, from.bytes());
  }
}

// For a host task's own data. With no source, it writes zeros.
void fill_now(Device& device, const View& to, const View* from) {
  if (from != nullptr && is_pinned(*from)) return copy_in(device, to, from->data);
  if (from != nullptr && is_pinned(to)) return copy_out(device, to.data, *from);
  std::vector<std::byte> chunk(std::min(to.bytes(), max_staged_copy));
  for (std::size_t done = 0; done < to.bytes(); done += chunk.size()) {
    const std::size_t bytes = std::min(chunk.size(), to.bytes() - done);
    if (from != nullptr) device.download(chunk.data(), static_cast<std::byte*>(from->data) + done, bytes);
    copy_in(device, {to.storage, static_cast<std::byte*>(to.data) + done, bytes, element_of<std::byte>},
            chunk.data());
  }
}

OwnedOperand resolved(const Operand& array) {
  return param_of(array) != nullptr ? get_param(*param_of(array)) : OwnedOperand(array);
}

// Inside a host task, a copy or a fill of the task's own data is made at once. Returns whether it was.
template <class Build>
bool done_here(Core& core, const Scope& scope, std::span<const Operand> given, const Build& build) {
  if (scope.running == nullptr || scope.recording != nullptr) return false;
  const std::array arrays{resolved(given.front()), resolved(given.back())};
  const std::array operands{arrays[0].get(), arrays[1].get()};
  Request request{.name = "copy"};
  build(operands, request);
  if (!std::ranges::all_of(request.accesses, [&](const Access& each) { return is_ready_here(scope, each); }))
    return false;
  if (std::holds_alternative<Join>(request.work)) return true;
  scope.will_block();
  fill_now(core.device(), view_of(operands[0]), given.size() == 2 ? &view_of(operands[1]) : nullptr);
  return true;
}

// Raises even an error that another thread has raised already: the data is not there.
void submit_and_wait(Core& core, const Scope& scope, Request& request) {
  const auto outcome = request.more().outcome = std::make_shared<Outcome>();
  request.owes_streams = false;
  core.wait(scope, submit_request(core, scope.at_once(), request));
  if (outcome->failure) outcome->failure->raise();
}

Request transfer(std::string_view name, const View& array, const Access& access, Work work = {}) {
  Request request{.work = work, .name = name, .accesses = {access}};
  add_sharing(array, request);
  request.why_not_capturable =
      "The host takes part in it, and nothing runs until a replay. Do it before or after the capture.";
  return request;
}

Request on_calling_thread(Request request, Body body) {
  request.runner = Runner::caller;
  request.more().body = std::make_shared<const Body>(std::move(body));
  return request;
}

// The driver would block on a copy from host to host.
void run_copy_on_host(Request& request) {
  const Copy copy = std::get<Copy>(request.work);
  request.runner = Runner::host;
  request.more().body =
      std::make_shared<const Body>([copy](Stream) { std::memcpy(copy.to, copy.from, copy.bytes); });
}

Buffer stage(Core& core, const Scope& scope, const void* from, std::size_t bytes) {
  Buffer block = allocate(core, scope, bytes, Memory::pinned);
  std::memcpy(block.get(), from, bytes);
  core.staged_bytes += bytes;
  void* const address = block.get();
  return {address, [&core, bytes, block = std::move(block)](void*) { core.staged_bytes -= bytes; }};
}

}  // namespace

TaskId submit_copy(Core& core, const Scope& scope, const Operand& to, const Operand& from,
                   std::string_view name) {
  const auto build = [&core](std::span<const Operand> operands, Request& request) {
    const View& destination = view_of(operands[0]);
    const View& source = view_of(operands[1]);
    check_sizes(destination.size, source.size);
    if (destination.element != source.element) {
      throw ArgumentError(
          fmt::format("copy: the destination holds {}, but the source holds {}. Convert one of them.",
                      element_name(destination.element), element_name(source.element)));
    }
    add_access(request, core, operands[0], 0, true, as_destination);
    add_access(request, core, operands[1], 1, false, as_source);
    if (source.size == 0 || source.data == destination.data) return;
    if (request.accesses[0].range.overlaps(request.accesses[1].range)) {
      throw ArgumentError(
          "copy: the source and the destination overlap. Copy through abreast::array(source).");
    }
    request.work = Copy{destination.data, source.data, source.bytes()};
    if (is_pinned(destination) && is_pinned(source)) run_copy_on_host(request);
  };
  const std::array operands{to, from};
  return done_here(core, scope, operands, build) ? 0 : dispatch(core, scope, name, operands, build);
}

TaskId submit_zero(Core& core, const Scope& scope, const Operand& array) {
  const auto build = [&core](std::span<const Operand> operands, Request& request) {
    const View& to = view_of(operands[0]);
    add_access(request, core, operands[0], 0, true, as_destination);
    if (to.size != 0) request.work = Zero{to.data, to.bytes()};
  };
  return done_here(core, scope, {&array, 1}, build) ? 0 : dispatch(core, scope, "zero", {&array, 1}, build);
}

TaskId submit_upload(Core& core, const Scope& scope, const Operand& to, Element element, HostBytes from) {
  const std::size_t bytes = from.size * element.size;
  if (scope.recording != nullptr) {
    // Arguments are fixed when recorded, so the plan keeps a copy of the data.
    const View kept = allocate_array(core, scope, from.size, element, Memory::pinned);
    if (bytes != 0) std::memcpy(kept.data, from.data, bytes);
    return submit_copy(core, scope, to, {.kind = Operand::Kind::array, .element = element, .data = &kept});
  }

  const OwnedOperand destination = resolved(to);
  const View& array = view_of(destination.get());
  check_sizes(array.size, from.size);
  if (bytes == 0) return 0;
  const Access access = access_to(array, true, as_destination);
  if (is_ready_here(scope, access)) {
    scope.will_block();
    copy_in(core.device(), array, from.data);
    return 0;
  }

  const bool has_room = bytes <= max_staged_copy && core.staged_bytes + bytes <= max_staged_total;
  if (has_room || scope.running != nullptr) {
    Buffer block = stage(core, scope, from.data, bytes);
    Request request = transfer("upload", array, access, Copy{array.data, block.get(), bytes});
    if (is_pinned(array)) run_copy_on_host(request);
    request.more().owned = std::move(block);
    request.extras->any_thread_may_drop = true;
    return submit_request(core, scope, request);
  }
  Request request = on_calling_thread(transfer("upload", array, access),
                                      [&](Stream) { copy_in(core.device(), array, from.data); });
  return submit_request(core, scope, request);
}

void download_now(Core& core, const Scope& scope, void* to, std::size_t size, const View& from) {
  check_sizes(size, from.size);
  if (size == 0) return;
  const Access access = access_to(from, false, as_source);
  if (is_ready_here(scope, access)) {
    scope.will_block();
    return copy_out(core.device(), to, from);
  }
  scope.check_may_wait("Reading this array");
  if (scope.recording != nullptr) scope.recording->check_host_access(access);

  if (is_pinned(from) || from.bytes() > max_staged_copy) {
    Request request = on_calling_thread(transfer("download", from, access),
                                        [&](Stream) { copy_out(core.device(), to, from); });
    return submit_and_wait(core, scope, request);
  }
  const Buffer block = allocate(core, scope, from.bytes(), Memory::pinned);
  Request request = transfer("download", from, access, Copy{block.get(), from.data, from.bytes()});
  request.more().owned = block;  // the wait may be interrupted
  submit_and_wait(core, scope, request);
  std::memcpy(to, block.get(), from.bytes());
}

void wait_for_array(const Scope& scope, const View& array, Errors errors) {
  if (array.size == 0) return;
  Core& core = array.storage->core;
  const Access access = access_to(array, true);
  // A view cannot say whether it will be written, so inside a task any declaration of it will do.
  if (is_ready_here(scope, {.range = access.range})) return;
  scope.check_may_wait("Using this array from the host");
  if (scope.recording != nullptr) scope.recording->check_host_access(access);

  if (array.storage->stream || array.storage->shared || core.foreign_graphs.any()) {
    Request follow = transfer("wait", array, access);
    follow.owes_streams = false;
    submit_request(core, scope.at_once(), follow);
  }
  errors == Errors::raised ? core.wait(scope, access) : core.finish(scope, access);
}

}  // namespace abreast::detail
