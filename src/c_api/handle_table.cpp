#include "c_api/handle_table.hpp"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

namespace abreast::detail::c {
namespace {

// A handle is a kind, the number of times that its slot has been used, and the slot.
constexpr unsigned slot_bits = 24;
constexpr std::uint64_t slot_count = std::uint64_t{1} << slot_bits;
constexpr std::uint64_t below_kind = (std::uint64_t{1} << 56) - 1;
constexpr std::size_t chunk_size = 4096;

// A launch looks up several handles, so each has a lock of its own, held only to copy a pointer.
struct Slot {
  void lock() {
    while (busy.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { busy.clear(std::memory_order_release); }

  std::atomic_flag busy;
  abreast_handle handle = 0;
  std::shared_ptr<void> object;
};

struct Slots {
  Slot* of(abreast_handle handle) const {
    Slot* const chunk = chunks[handle % slot_count / chunk_size].load(std::memory_order_acquire);
    return chunk != nullptr ? chunk + handle % chunk_size : nullptr;
  }

  // A handle without its kind.
  std::uint64_t take() {
    const std::lock_guard lock(mutex);
    if (!unused.empty()) {
      const std::uint64_t last = unused.back();
      unused.pop_back();
      return last + slot_count;
    }
    if (made == slot_count)
      throw OutOfMemory(fmt::format("{} handles are in use. Release those that are not needed.", made));
    if (made % chunk_size == 0) chunks[made / chunk_size] = new Slot[chunk_size];
    return made++;
  }

  void give_back(abreast_handle handle) {
    const std::lock_guard lock(mutex);
    if ((handle & below_kind) + slot_count <= below_kind) unused.push_back(handle & below_kind);
  }

  std::array<std::atomic<Slot*>, slot_count / chunk_size> chunks{};
  std::mutex mutex;
  std::vector<std::uint64_t> unused;
  std::uint64_t made = 0;
};

// Never destroyed: a language's finalizers may run at any point of the exit.
Slots& slots() {
  static auto* const instance = new Slots;
  return *instance;
}

std::string_view name_of(HandleKind kind) {
  constexpr std::array<std::string_view, 7> names{"caller",      "array",   "kernel", "plan",
                                                  "reservation", "profile", "report"};
  const std::size_t index = static_cast<std::size_t>(kind) - static_cast<std::size_t>(HandleKind::caller);
  return index < names.size() ? names[index] : "";
}

}  // namespace

abreast_handle add_handle(HandleKind kind, std::shared_ptr<void> object) {
  const abreast_handle handle = static_cast<abreast_handle>(kind) << 56 | slots().take();
  Slot& slot = *slots().of(handle);
  const std::lock_guard lock(slot);
  slot.object = std::move(object);
  return slot.handle = handle;
}

std::shared_ptr<void> find_handle(abreast_handle handle) {
  Slot* const slot = slots().of(handle);
  if (slot == nullptr) return nullptr;
  const std::lock_guard lock(*slot);
  return slot->handle == handle ? slot->object : nullptr;
}

std::shared_ptr<void> remove_handle(abreast_handle handle) {
  std::shared_ptr<void> object;
  if (Slot* const slot = slots().of(handle)) {
    const std::lock_guard lock(*slot);
    if (slot->handle == handle) object.swap(slot->object);
  }
  if (object) slots().give_back(handle);
  return object;
}

void throw_bad_handle(HandleKind wanted, abreast_handle given) {
  const std::string_view name = name_of(wanted);
  if (kind_of(given) == wanted)
    throw BadHandle(fmt::format("This {} has been released. Release it only after its last use.", name));
  if (name_of(kind_of(given)).empty())
    throw BadHandle(fmt::format("{:#x} was given as the {}, but is not a handle.", given, name));
  throw BadHandle(
      fmt::format("What was given as the {} is the handle of some {}. Check the arguments' order.", name,
                  name_of(kind_of(given))));
}

}  // namespace abreast::detail::c
