// Copies, fills, and the host's own use of an array.

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "front/recording.hpp"
#include "front/requests.hpp"
#include "front/storage.hpp"
#include "front/waits.hpp"
#include "front/wording.hpp"

namespace abreast::detail {
namespace {

constexpr Via as_source{.kind = Via::Kind::source};
constexpr Via as_destination{.kind = Via::Kind::destination};

void check_sizes(std::size_t to, std::size_t from) {
  if (to == from) return;
  throw ArgumentError(fmt::format(
      "copy: the destination has {} elements, but the source has {}. Slice the larger one.", to, from));
}

bool is_ready_here(const Access& access) {
  const RunningTask* running = this_thread_scope().running;
  return running != nullptr && running->is_ready(access);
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
  std::vector<std::byte> chunk(std::min(to.bytes(), costs::most_staged_copy));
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

// Returns whether it was a copy or a fill of a host task's own data.
bool done_here(Core& core, Operands given) {
  const Scope& scope = this_thread_scope();
  if (scope.running == nullptr || scope.recording != nullptr) return false;
  const std::array arrays{resolved(given.front()), resolved(given.back())};
  const std::array operands{arrays[0].get(), arrays[1].get()};
  Request request{.name = "copy"};
  build(core, CopyCall{}, std::span(operands).first(given.size()), request);
  if (!std::ranges::all_of(request.accesses, is_ready_here)) return false;
  if (is<Join>(request.operation)) return true;
  scope.will_block();
  fill_now(core.device(), view_of(operands[0]), given.size() == 2 ? &view_of(operands[1]) : nullptr);
  return true;
}

Request transfer(std::string_view name, const View& array, const Access& access, Operation operation = {}) {
  Request request{.operation = operation, .name = name, .accesses = {access}};
  add_sharing(array, request);
  request.why_not_capturable =
      "The host takes part in it, and nothing runs until a replay. Do it before or after the capture.";
  return request;
}

void run_on_host(Request& request, bool on_caller, Body body) {
  request.operation =
      HostTask{request.keep(TaskFunction{std::make_shared<const Body>(std::move(body))}), on_caller};
}

// The driver would block on a copy from host to host.
void copy_on_host(Request& request) {
  const Copy copy = std::get<Copy>(request.operation);
  run_on_host(request, false, [copy](Stream) { std::memcpy(copy.to, copy.from, copy.bytes); });
}

Buffer stage(Core& core, const void* from, std::size_t bytes) {
  Buffer block = allocate(core, bytes, Memory::pinned);
  std::memcpy(block.get(), from, bytes);
  std::atomic<std::size_t>& staged = core.engine().lifetimes.staged_bytes;
  staged += bytes;
  void* const address = block.get();
  return {address, [&staged, bytes, block = std::move(block)](void*) { staged -= bytes; }};
}

// One that joined another library's capture counts as done.
Task task_or_done(const Task& task) {
  return Handles::id(task) != 0 || this_thread_scope().recording != nullptr ? task : Task();
}

void check_host_may_use(const Access& access, std::string_view what) {
  const Scope& scope = this_thread_scope();
  scope.check_may_wait(what);
  if (scope.recording != nullptr) scope.recording->check_host_access(access);
}

void wait_for_array(const View& array, Errors errors) {
  if (array.size == 0) return;
  Core& core = array.storage->core;
  const Access access = access_to(array, true);
  // A view cannot say whether it will be written, so inside a task any declaration of it will do.
  if (is_ready_here({.range = access.range})) return;
  check_host_may_use(access, "Using this array from the host");
  if (array.storage->stream || array.storage->shared || core.foreign_graphs.any()) {
    Request follow = transfer("wait", array, access);
    follow.owes_streams = false;
    follow.at_once = true;
    submit(core, follow);
  }
  core.engine().waits.wait(access, errors);
}

}  // namespace

void build(Core& core, CopyCall /*call*/, Operands operands, Request& request) {
  const View& to = view_of(operands.front());
  const View& from = view_of(operands.back());
  check_sizes(to.size, from.size);
  check_elements(to.element, from.element);
  add_access(request, core, operands[0], 0, true, as_destination);
  if (operands.size() == 1) {
    if (to.size != 0) request.operation = Fill{to.data, to.bytes()};
    return;
  }
  add_access(request, core, operands[1], 1, false, as_source);
  if (from.size == 0 || from.data == to.data) return;
  if (request.accesses[0].range.overlaps(request.accesses[1].range))
    throw ArgumentError("copy: the source and the destination overlap. Copy through abreast::array(source).");
  request.operation = Copy{to.data, from.data, from.bytes()};
  if (is_pinned(to) && is_pinned(from)) copy_on_host(request);
}

void check_elements(Element to, Element from) {
  if (to == from) return;
  throw ArgumentError(
      fmt::format("copy: the destination holds {}, but the source holds {}. Convert one of them.",
                  element_name(to), element_name(from)));
}

Task submit_copy(Operands operands, std::string_view name) {
  Core& core = choose_core(nullptr, operands);
  return done_here(core, operands) ? Task() : task_or_done(submit(core, CopyCall{}, name, operands));
}

Task copy(const Operand& to, const Operand& from) { return submit_copy(std::array{to, from}, "copy"); }

Task zero(const Operand& array) { return submit_copy({&array, 1}, "zero"); }

Task upload(const Operand& to, Element element, HostBytes from) {
  Core& core = choose_core(nullptr, {&to, 1});
  const Scope& scope = this_thread_scope();
  const std::size_t bytes = from.size * element.size;
  if (scope.recording != nullptr) {
    // Arguments are fixed when recorded, so the plan keeps a copy of the data.
    const View kept = allocate_array(core, from.size, element, Memory::pinned);
    if (bytes != 0) std::memcpy(kept.data, from.data, bytes);
    return copy(to, as_operand(kept));
  }

  const OwnedOperand destination = resolved(to);
  const Operand operand = destination.get();
  const View& array = view_of(operand);
  check_sizes(array.size, from.size);
  if (bytes == 0) return {};
  const Access access = access_to(array, true, as_destination);
  if (is_ready_here(access)) {
    scope.will_block();
    copy_in(core.device(), array, from.data);
    return {};
  }

  Request request = transfer("upload", array, access);
  const bool has_room = bytes <= costs::most_staged_copy &&
                        core.engine().lifetimes.staged_bytes + bytes <= costs::most_staged_bytes;
  if (has_room || scope.running != nullptr) {
    Buffer block = stage(core, from.data, bytes);
    request.operation = Copy{array.data, block.get(), bytes};
    request.owned.push_back({.owner = std::move(block), .ours = true});
    if (is_pinned(array)) copy_on_host(request);
  } else {
    run_on_host(request, true, [&](Stream) { copy_in(core.device(), array, from.data); });
  }
  return Handles::task(core, submit(core, request));
}

void download(void* to, std::size_t size, const View& from) {
  check_sizes(size, from.size);
  if (size == 0) return;
  Core& core = from.storage->core;
  const Access access = access_to(from, false, as_source);
  if (is_ready_here(access)) {
    this_thread_scope().will_block();
    return copy_out(core.device(), to, from);
  }
  check_host_may_use(access, "Reading this array");

  Request request = transfer("download", from, access);
  Buffer block;
  if (is_pinned(from) || from.bytes() > costs::most_staged_copy) {
    run_on_host(request, true, [&](Stream) { copy_out(core.device(), to, from); });
  } else {
    block = allocate(core, from.bytes(), Memory::pinned);
    request.operation = Copy{block.get(), from.data, from.bytes()};
    request.owned.push_back({block});  // the wait may be interrupted
  }
  request.owes_streams = false;
  request.at_once = true;
  request.outcome = std::make_shared<Outcome>();
  // It raises even an error that another thread has raised already: the data is not there.
  Handles::task(core, submit(core, request), request.outcome).result();
  if (block) std::memcpy(to, block.get(), from.bytes());
}

void wait_for(const View& array) { wait_for_array(array, Errors::raised); }

void finish(const View& array) { wait_for_array(array, Errors::left); }

void wait_to_read(const View& array) {
  const Access access = access_to(array, false);
  check_host_may_use(access, "Using this array from the host");
  array.storage->core.engine().waits.wait(access, Errors::raised);
}

void wait_for_host(const View& array) {
  if (array.size != 0 && !is_pinned(array))
    throw ArgumentError(
        "host() needs an array from abreast::pinned. Copy a device array out with to_vector().");
  wait_for(array);
}

}  // namespace abreast::detail
