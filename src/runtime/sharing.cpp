#include "runtime/sharing.hpp"

#include <fmt/core.h>

#include "runtime/arguments.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/storage.hpp"

namespace abreast::detail {
namespace {

// A GPU's allocation may be several mappings in a row, so there it is enough that the last byte exists.
bool reaches_end(Core& core, const Allocation& start, Range range) {
  return start.range.contains(range) ||
         (core.info().is_gpu && core.device().allocation_at(reinterpret_cast<const void*>(range.end - 1)));
}

}  // namespace

View borrow(Core& core, const Scope& scope, View foreign, std::shared_ptr<const void> owner,
            std::string_view task, Via via) {
  if (core.forked()) throw_forked();
  const Range range = range_at(foreign.data, foreign.bytes());
  Memory memory = Memory::device;
  if (foreign.size != 0) {
    const auto allocation = core.device().allocation_at(foreign.data);
    if (!allocation) {
      throw ArgumentError(fmt::format(
          "{} is memory that {} cannot reach: it is on another device, on the host, or freed. Copy it with "
          "abreast::array.",
          operand_name(task, via), core.info().id));
    }
    if (foreign.size > PTRDIFF_MAX / foreign.element.size || !reaches_end(core, *allocation, range)) {
      throw ArgumentError(
          fmt::format("{} has {} elements, which run past the end of its allocation. Check its size.",
                      operand_name(task, via), foreign.size));
    }
    memory = allocation->memory;
  }
  if (range.size() >= Core::least_counted_bytes) core.limit_borrowed(scope);
  foreign.storage = std::make_shared<Storage>(core, range, memory, std::move(owner), false);
  return foreign;
}

void take_over(const Scope& scope, const View& array) {
  Storage& storage = *array.storage;
  if (!storage.stream && !storage.shared) return;
  Request follow{
      .name = "asarray", .accesses = {{.range = storage.range, .writes = true}}, .owes_streams = false};
  add_sharing(array, follow);
  submit_request(storage.core, scope.at_once(), follow);
  // The library may still have another part.
  if (range_at(array.data, array.bytes()) == storage.range) storage.shared = false;
  if (!storage.stream) return;
  // Just borrowed, so no other thread has it yet.
  storage.stream.reset();
  storage.kept_by_tasks = false;
}

void export_array(const Scope& scope, const View& array, std::optional<Stream> consumer) {
  if (array.size == 0) return;
  const Access access = access_to(array, true);
  if (scope.running != nullptr) {
    if (scope.running->declares(access.range)) return;
    throw StateError(fmt::format(
        "\"{}\" gives another library an array that it does not declare. List it in the task's reads or "
        "writes.",
        scope.running->name));
  }
  Core& core = array.storage->core;
  Request request{.name = "export", .accesses = {access}, .current_streams = CurrentStreams::shared};
  if (consumer) request.add_stream(*consumer);
  core.raise_if_skipped(scope, submit_request(core, scope.at_once(), request));
  array.storage->shared = true;
}

}  // namespace abreast::detail
