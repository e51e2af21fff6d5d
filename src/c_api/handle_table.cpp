#include "c_api/handle_table.hpp"

#include <fmt/core.h>

#include <array>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace abreast::detail::c {
namespace {

struct LiveHandles {
  std::mutex mutex;
  std::unordered_map<abreast_handle, std::shared_ptr<void>> objects;
  std::uint64_t made = 0;
};

// Never destroyed: a language's finalizers may run at any point of the exit.
LiveHandles& live_handles() {
  static auto* const instance = new LiveHandles;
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
  LiveHandles& live = live_handles();
  const std::lock_guard lock(live.mutex);
  const abreast_handle handle = static_cast<abreast_handle>(kind) << 56 | ++live.made;
  live.objects.emplace(handle, std::move(object));
  return handle;
}

std::shared_ptr<void> find_handle(abreast_handle handle) {
  LiveHandles& live = live_handles();
  const std::lock_guard lock(live.mutex);
  const auto found = live.objects.find(handle);
  return found != live.objects.end() ? found->second : nullptr;
}

std::shared_ptr<void> remove_handle(abreast_handle handle) {
  LiveHandles& live = live_handles();
  const std::lock_guard lock(live.mutex);
  auto entry = live.objects.extract(handle);
  return entry ? std::move(entry.mapped()) : nullptr;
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
