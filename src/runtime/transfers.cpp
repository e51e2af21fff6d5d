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
  const auto covers = [&](const Access& declared) {
    return declared.range.contains(access.range) && (declared.writes || !access.writes);
  };
  return scope.running != nullptr && std::ranges::any_of(scope.running->ready, covers);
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

// Raises even an error that another thread has raised already: the data is not there.
void submit_and_wait(Core& core, const Scope& scope, Request& request) {
  const auto outcome = request.more().outcome = std::make_shared<Outcome>();
  core.wait(scope, submit_request(core, {.thread = scope.thread}, request));
  if (outcome->failure) outcome->failure->raise();
}

Request on_calling_thread(std::string_view name, const Access& access, Body body) {
  Request request{.runner = Runner::caller, .name = name, .accesses = {access}};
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

TaskId submit_copy(Core& core, const Scope& scope, const Operand& to, const Operand& from) {
  const auto build = [&core](std::span<const Operand> operands, Request& request) {
    const View& destination = view_of(operands[0]);
    const View& source = view_of(operands[1]);
    check_sizes(destination.size, source.size);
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
  return dispatch(core, scope, "copy", std::array{to, from}, build);
}

TaskId submit_zero(Core& core, const Scope& scope, const Operand& array) {
  const auto build = [&core](std::span<const Operand> operands, Request& request) {
    const View& to = view_of(operands[0]);
    add_access(request, core, operands[0], 0, true, as_destination);
    if (to.size != 0) request.work = Zero{to.data, to.bytes()};
  };
  return dispatch(core, scope, "zero", {&array, 1}, build);
}

TaskId submit_upload(Core& core, const Scope& scope, const Operand& to, Element element, HostBytes from) {
  const std::size_t bytes = from.size * element.size;
  if (scope.recording != nullptr) {
    // Arguments are fixed when recorded, so the plan keeps a copy of the data.
    const View kept = allocate_array(core, scope, from.size, element, Memory::pinned);
    if (bytes != 0) std::memcpy(kept.data, from.data, bytes);
    return submit_copy(core, scope, to, {.kind = Operand::Kind::array, .element = element, .data = &kept});
  }

  const OwnedOperand resolved = param_of(to) != nullptr ? get_param(*param_of(to)) : OwnedOperand(to);
  const View& array = view_of(resolved.get());
  check_sizes(array.size, from.size);
  if (bytes == 0) return 0;
  const Access access = access_to(array, true, as_destination);
  if (is_ready_here(scope, access)) {
    copy_in(core.device(), array, from.data);
    return 0;
  }

  const bool has_room = bytes <= max_staged_copy && core.staged_bytes + bytes <= max_staged_total;
  if (has_room || scope.running != nullptr) {
    Buffer block = stage(core, scope, from.data, bytes);
    Request request{.work = Copy{array.data, block.get(), bytes}, .name = "upload", .accesses = {access}};
    if (is_pinned(array)) run_copy_on_host(request);
    request.more().owned = std::move(block);
    return submit_request(core, scope, request);
  }
  Request request =
      on_calling_thread("upload", access, [&](Stream) { copy_in(core.device(), array, from.data); });
  return submit_request(core, scope, request);
}

void download_now(Core& core, const Scope& scope, void* to, std::size_t size, const View& from) {
  check_sizes(size, from.size);
  if (size == 0) return;
  const Access access = access_to(from, false, as_source);
  if (is_ready_here(scope, access)) return copy_out(core.device(), to, from);
  scope.check_may_wait("Reading this array");
  if (scope.recording != nullptr) scope.recording->check_host_access(access);

  if (is_pinned(from) || from.bytes() > max_staged_copy) {
    Request request =
        on_calling_thread("download", access, [&](Stream) { copy_out(core.device(), to, from); });
    return submit_and_wait(core, scope, request);
  }
  const Buffer block = allocate(core, scope, from.bytes(), Memory::pinned);
  Request request{
      .work = Copy{block.get(), from.data, from.bytes()}, .name = "download", .accesses = {access}};
  submit_and_wait(core, scope, request);
  std::memcpy(to, block.get(), from.bytes());
}

void wait_for_access(Core& core, const Scope& scope, const Access& access) {
  // A view cannot say whether it will be written, so inside a task any declaration of it will do.
  if (is_ready_here(scope, {.range = access.range})) return;
  if (scope.recording != nullptr) scope.recording->check_host_access(access);
  core.wait(scope, access);
}

}  // namespace abreast::detail
