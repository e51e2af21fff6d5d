#include "abreast/array.hpp"

#include <fmt/core.h>

#include <array>

#include "api/handles.hpp"
#include "api/runtimes.hpp"
#include "runtime/arguments.hpp"
#include "runtime/recording.hpp"
#include "runtime/storage.hpp"
#include "runtime/transfers.hpp"

namespace abreast::detail {
namespace {

Core& core_or_default(std::span<const Operand> operands) {
  Core* core = core_of(operands);
  return core != nullptr ? *core : default_core();
}

}  // namespace

Core* core_of(std::span<const Operand> operands) {
  for (const Operand& given : operands) {
    const OwnedOperand value = param_of(given) != nullptr ? param_of(given)->get() : OwnedOperand(given);
    const Operand operand = value.get();
    if (operand.kind == Operand::Kind::array && view_of(operand).storage)
      return &view_of(operand).storage->core;
  }
  return nullptr;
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

void wait_for_host(const View& array) {
  if (array.size == 0) return;
  if (!is_pinned(array)) {
    throw ArgumentError(
        "host() needs an array from abreast::pinned. Copy a device array out with to_vector().");
  }
  wait_for(array);
}

void wait_for(const View& array) { wait_for_array(this_thread_scope(), array, Errors::raised); }

void finish(const View& array) { wait_for_array(this_thread_scope(), array, Errors::left); }

Task upload(const Operand& to, Element element, HostBytes from) {
  Core& core = core_or_default({&to, 1});
  const Scope& scope = this_thread_scope();
  return task_or_done(core, scope, submit_upload(core, scope, to, element, from));
}

void download(void* to, std::size_t size, const View& from) {
  if (size == 0 && from.size == 0) return;
  download_now(from.storage ? from.storage->core : default_core(), this_thread_scope(), to, size, from);
}

Task copy(const Operand& to, const Operand& from) {
  Core& core = core_or_default(std::array{to, from});
  const Scope& scope = this_thread_scope();
  return task_or_done(core, scope, submit_copy(core, scope, to, from));
}

Task zero(const Operand& array) {
  Core& core = core_or_default({&array, 1});
  const Scope& scope = this_thread_scope();
  return task_or_done(core, scope, submit_zero(core, scope, array));
}

}  // namespace abreast::detail
