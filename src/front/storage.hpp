#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "abreast/detail/operand.hpp"
#include "front/core.hpp"

namespace abreast::detail {

/// The memory behind an array and its slices. Dropping it hands the memory to the runtime, which lets go of
/// it once its tasks have finished. So a task need not hold a reference.
struct Storage {
  Storage(Core& runtime, Range bytes, Memory kind, std::shared_ptr<const void> keeper, bool allocated_here);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Core& core;
  Range range;
  std::uint32_t hint = 0;  // see Access; changed under the runtime's lock
  Memory memory;
  bool ours;
  std::uint64_t serial;  // tells it from a later one at the same address
  std::shared_ptr<const void> owner;

  // Where another library uses the memory too: the stream that it names, and whether its current one counts.
  std::optional<Stream> stream;
  std::atomic<bool> shared = false;

  bool taken_over = false;  // by asarray

  // Borrowed only for calls. Their tasks then keep it, since a release for each of many readers of one
  // array would follow them all.
  bool kept_by_tasks = false;
};

/// Where memory is short, first waits for what dropped arrays still hold.
Buffer allocate(Core& core, std::size_t bytes, Memory memory);

View allocate_array(Core& core, std::size_t size, Element element, Memory memory);

inline Access access_to(const View& array, bool writes, Via via = {}) {
  Access access{.range = range_at(array.data, array.bytes()), .writes = writes, .via = via};
  Storage* storage = array.storage.get();
  if (storage == nullptr || storage->range != access.range) return access;
  access.hint = &storage->hint;
  access.is_forgotten_when_freed = storage->ours;
  return access;
}

inline Operand as_operand(const View& array) {
  return {.kind = Operand::Kind::array, .element = array.element, .data = &array};
}

inline const View& view_of(const Operand& array) { return *static_cast<const View*>(array.data); }

}  // namespace abreast::detail
