#pragma once

#include <cstddef>
#include <string_view>

#include "abreast/array.hpp"
#include "runtime/failures.hpp"
#include "runtime/scope.hpp"

namespace abreast::detail {

// Each returns its task, or 0 where it was recorded or needed none. Arrays may be Params, except `from` in a
// download. A size is in elements.

TaskId submit_copy(Core& core, const Scope& scope, const Operand& to, const Operand& from,
                   std::string_view name = "copy");
TaskId submit_zero(Core& core, const Scope& scope, const Operand& array);
TaskId submit_upload(Core& core, const Scope& scope, const Operand& to, Element element, HostBytes from);
void download_now(Core& core, const Scope& scope, void* to, std::size_t size, const View& from);

enum class Errors : std::uint8_t { raised, left };

/// Returns once every task on the array has finished, so that the host may use it if it is pinned.
void wait_for_array(const Scope& scope, const View& array, Errors errors);

}  // namespace abreast::detail
