#pragma once

#include <span>
#include <string>
#include <vector>

#include "abreast/detail/operand.hpp"
#include "abreast/error.hpp"
#include "runtime/loaded_kernel.hpp"
#include "runtime/request.hpp"

namespace abreast::detail {

/// An array with the wrong type of element. A binding can put its own language's fix after `mismatch`.
class WrongElements : public ArgumentError {
 public:
  WrongElements(const std::string& problem, const std::string& fix, std::string type)
      : ArgumentError(problem + " " + fix), mismatch(problem), wanted(std::move(type)) {}

  std::string mismatch;
  std::string wanted;
};

/// A bare pointer, or an integer that is an address on the device, as drivers' wrappers give them. Else null.
const void* address_in(Core& core, const Operand& operand);

/// "float32", or "12-byte struct".
std::string element_name(Element element);

/// "twice: argument 1".
std::string operand_name(std::string_view task, Via via);
std::string operand_name(const Request& request, Via via);

/// Adds the memory behind an array or an address to a request; anything else adds nothing. `number` is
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
