#include "front/storage.hpp"

#include <fmt/core.h>

#include <atomic>
#include <utility>

#include "front/joining.hpp"
#include "front/wording.hpp"

namespace abreast::detail {
namespace {

std::atomic<std::uint64_t> storages_made = 0;

// Whoever an array was exported to may have put it into the graph that is being captured now.
std::shared_ptr<ForeignGraph> graph_that_needs(const Storage& storage) noexcept try {
  if (storage.core.forked()) return nullptr;
  if (auto graph = storage.core.foreign_graphs.using_memory(storage.range)) return graph;
  if (!storage.ours || !storage.shared) return nullptr;
  const auto capture = find_capture(storage.core);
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
  if (!ours || !shared) {
    core.engine().lifetimes.release({std::move(owner), range, ours});
    return;
  }

  // The library that it was exported to may still have work queued on it.
  Request follow{.name = "freeing an exported array",
                 .accesses = {{.range = range, .writes = true}},
                 .current_streams = CurrentStreams::shared};
  try {
    add_current_streams(core, follow);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the default stream is followed all the same
  }
  core.engine().lifetimes.release({std::move(owner), range, ours}, 0, &follow);
}

View slice(const View& array, std::size_t first, std::size_t last) {
  if (first > last || last > array.size) {
    throw ArgumentError(fmt::format(
        "The slice [{}, {}) is not within an array of {} elements. It needs first <= last <= size.",
        static_cast<std::ptrdiff_t>(first), static_cast<std::ptrdiff_t>(last), array.size));
  }
  return {array.storage, static_cast<std::byte*>(array.data) + first * array.element.size, last - first,
          array.element};
}

View reinterpret(const View& array, Element element, std::size_t alignment) {
  if (array.bytes() % element.size != 0 || reinterpret_cast<std::uintptr_t>(array.data) % alignment != 0) {
    throw ArgumentError(
        fmt::format("These {} bytes cannot be viewed as {}: their size must be a multiple of {}, and their "
                    "address of {}.",
                    array.bytes(), element_name(element), element.size, alignment));
  }
  return {array.storage, array.data, array.bytes() / element.size, element};
}

bool is_pinned(const View& array) { return array.storage && array.storage->memory == Memory::pinned; }

Buffer allocate(Core& core, std::size_t bytes, Memory memory) {
  const Scope& scope = this_thread_scope();
  const auto kind = scope.running != nullptr ? scope.running->kind : RunningTask::Kind::on_host;
  if (kind == RunningTask::Kind::capture || kind == RunningTask::Kind::joined) {
    throw StateError(fmt::format(
        "\"{}\" allocates an array while it is captured, and a graph cannot replay that. Allocate "
        "it beforehand.",
        scope.running->name));
  }
  core.engine().lifetimes.collect();
  core.foreign_graphs.forget_gone();
  return core.naming_faults([&] {
    try {
      return core.device().allocate(bytes, memory);
    } catch (const OutOfMemory&) {
      core.engine().lifetimes.reclaim();
      return core.device().allocate(bytes, memory);
    }
  });
}

View allocate_array(Core& core, std::size_t size, Element element, Memory memory) {
  if (size > PTRDIFF_MAX / element.size) {
    throw OutOfMemory(fmt::format(
        "{} elements of {} bytes are more than any machine has. Was the size negative?", size, element.size));
  }
  const std::size_t bytes = size * element.size;
  Buffer buffer = bytes == 0 ? nullptr : allocate(core, bytes, memory);
  void* const data = buffer.get();
  return {std::make_shared<Storage>(core, range_at(data, bytes), memory, std::move(buffer), true), data, size,
          element};
}

}  // namespace abreast::detail
