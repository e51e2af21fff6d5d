#pragma once

#include <span>
#include <string>
#include <vector>

#include "abreast/detail/operand.hpp"
#include "runtime/loaded_kernel.hpp"
#include "runtime/request.hpp"

namespace abreast::detail {

/// "float32", or "12-byte struct".
std::string element_name(Element element);

/// "twice: argument 1".
std::string operand_name(const Request& request, Via via);

/// Adds the memory behind an array or a bare pointer to a request; anything else adds nothing. `number` is
/// the operand's place in the call. Throws ArgumentError where the runtime's device cannot reach it.
void add_access(Request& request, Core& core, const Operand& operand, std::size_t number, bool writes,
                Via via);

/// Adds `operands`, of which the first `reads` are only read, as declared memory.
void add_declared(Request& request, Core& core, std::span<const Operand> operands, std::size_t first_number,
                  std::size_t reads);

/// Checks arguments against `request.kernel`'s signature, packs them, and adds the memory that they reach.
/// Sets `barrier` if one may lead to more.
void pack_arguments(Request& request, std::span<const Operand> arguments, const std::vector<bool>& read_only);

}  // namespace abreast::detail
