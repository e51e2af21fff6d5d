#include "runtime/storage.hpp"

#include <fmt/core.h>

#include <atomic>
#include <utility>

#include "abreast/array.hpp"
#include "runtime/core.hpp"
#include "runtime/joining.hpp"

namespace abreast::detail {
namespace {

std::atomic<std::uint64_t> storages_made = 0;

// Whoever an array was exported to may have put it into the graph that is being captured now.
std::shared_ptr<ForeignGraph> graph_that_needs(const Storage& storage) noexcept try {
  if (storage.core.forked()) return nullptr;
  if (auto graph = storage.core.foreign_graphs.using_memory(storage.range)) return graph;
  if (!storage.ours || !storage.shared) return nullptr;
  const auto capture = find_capture(storage.core, this_thread_scope());
  return capture ? capture->graph : nullptr;
} catch (...) {
  return nullptr;
}

}  // namespace

Storage::Storage(Core& runtime, Range bytes, Memory kind, std::shared_ptr<const void> keeper,
                 bool allocated_here)
    : core(runtime),
      range(bytes),
      memory(kind),
      ours(allocated_here),
      serial(++storages_made),
      owner(std::move(keeper)) {}

Storage::~Storage() {
  if (!owner || kept_by_tasks) return;
  if (const auto graph = graph_that_needs(*this)) {
    auto heir = std::make_shared<Storage>(core, range, memory, std::move(owner), ours);
    heir->shared = shared.load();
    core.foreign_graphs.keep(graph, std::move(heir));
    return;
  }
  Release release{.owned = std::move(owner), .range = range, .ours = ours};
  if (!ours || !shared) {
    core.release(std::move(release));
    return;
  }

  // The library that it was exported to may still have work queued on it.
  Request follow{.name = "freeing an exported array",
                 .accesses = {{.range = range, .writes = true}},
                 .current_streams = CurrentStreams::shared};
  try {
    this_thread_scope().read_current_streams(core, follow);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the default stream is followed all the same
  }
  core.release(std::move(release), &follow);
}

bool is_pinned(const View& array) { return array.storage && array.storage->memory == Memory::pinned; }

Buffer allocate(Core& core, const Scope& scope, std::size_t bytes, Memory memory) {
  const auto kind = scope.running != nullptr ? scope.running->kind : RunningTask::Kind::on_host;
  if (kind == RunningTask::Kind::capture || kind == RunningTask::Kind::joined) {
    throw StateError(fmt::format(
        "\"{}\" allocates an array while it is captured, and a graph cannot replay that. Allocate "
        "it beforehand.",
        scope.running->name));
  }
  core.collect(scope);
  core.foreign_graphs.forget_gone();
  try {
    try {
      return core.device().allocate(bytes, memory);
    } catch (const OutOfMemory&) {
      core.reclaim(scope);
      return core.device().allocate(bytes, memory);
    }
  } catch (const DeviceFault& fault) {
    core.throw_fault(fault);
  }
}

View allocate_array(Core& core, const Scope& scope, std::size_t size, Element element, Memory memory) {
  if (size > PTRDIFF_MAX / element.size) {
    throw OutOfMemory(fmt::format(
        "{} elements of {} bytes are more than any machine has. Was the size negative?", size, element.size));
  }
  const std::size_t bytes = size * element.size;
  Buffer buffer = bytes == 0 ? nullptr : allocate(core, scope, bytes, memory);
  void* const data = buffer.get();
  return {std::make_shared<Storage>(core, range_at(data, bytes), memory, std::move(buffer), true), data, size,
          element};
}

}  // namespace abreast::detail
