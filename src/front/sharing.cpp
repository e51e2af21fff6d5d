#include "front/sharing.hpp"

#include <fmt/core.h>

#include "front/requests.hpp"
#include "front/wording.hpp"

namespace abreast::detail {
namespace {

// A GPU's allocation may be several mappings in a row, so there it is enough that the last byte exists.
bool reaches_end(Core& core, const Allocation& start, Range range) {
  return start.range.contains(range) ||
         (core.info().is_gpu && core.device().allocation_at(reinterpret_cast<const void*>(range.end - 1)));
}

void export_from_task(Core& core, const RunningTask& running, const Access& access, Consumer consumer) {
  if (!running.declares(access.range)) {
    throw StateError(fmt::format(
        "\"{}\" gives another library an array that it does not declare. List it in the task's reads or "
        "writes.",
        running.name));
  }
  if (running.lent == nullptr) return;
  if (consumer.ignores_streams) {
    this_thread_scope().will_block();
    return core.device().finish_lent(running.lent);
  }
  if (consumer.stream && *consumer.stream != running.lent)
    core.device().pass_on(running.lent, *consumer.stream);
}

}  // namespace

View borrow(Core& core, View foreign, std::shared_ptr<const void> owner, std::string_view task, Via via) {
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
  if (range.size() >= costs::least_counted_bytes) core.engine().lifetimes.limit_borrowed();
  foreign.storage = std::make_shared<Storage>(core, range, memory, std::move(owner), false);
  return foreign;
}

void take_over(const View& array) {
  Storage& storage = *array.storage;
  if (!storage.stream && !storage.shared) return;
  Request follow{.name = "asarray",
                 .at_once = true,
                 .accesses = {{.range = storage.range, .writes = true}},
                 .owes_streams = false};
  add_sharing(array, follow);
  follow.why_not_capturable = "Only abreast would order the array. Pass the library's own array.";
  submit(storage.core, follow);
  // The library may still have another part.
  if (range_at(array.data, array.bytes()) == storage.range) storage.shared = false;
  if (!storage.stream) return;
  // Just borrowed, so no other thread has it yet.
  storage.stream.reset();
  storage.kept_by_tasks = false;
  storage.taken_over = true;
}

Ready export_array(const View& array, Consumer consumer) {
  if (array.size == 0) return Ready::on_the_default_stream;
  Core& core = array.storage->core;
  const Access access = access_to(array, true);
  if (const RunningTask* running = this_thread_scope().running) {
    export_from_task(core, *running, access, consumer);
    return Ready::where_it_is_used;
  }
  Request request{
      .name = "export", .at_once = true, .accesses = {access}, .current_streams = CurrentStreams::shared};
  if (consumer.stream) request.add_stream(*consumer.stream);
  const TaskId task = submit(core, request);
  consumer.ignores_streams ? core.engine().waits.wait(task, Errors::raised)
                           : core.engine().waits.raise_if_skipped(task);
  array.storage->shared = true;
  // In a capture the array's tasks have finished, and a consumer that waited for a stream would spoil it.
  return task == 0 ? Ready::where_it_is_used : Ready::on_the_default_stream;
}

}  // namespace abreast::detail
