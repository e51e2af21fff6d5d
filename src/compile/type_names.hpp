#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "program/signature.hpp"
#include "system/symbols.hpp"

namespace abreast::detail {

/// A demangled function or function type, taken apart.
struct FunctionName {
  std::string name;  // without the return type: "ns::scale<float>"; empty for a function type
  std::vector<std::string> parameter_types;
};
FunctionName split_function(std::string_view demangled);

/// Classifies a demangled type, such as "float const*". `size` is the parameter's own, and `pointee_size` is
/// 0 where it is unknown. A name that is not known here counts as a struct. The offset is left to the caller.
Parameter describe_parameter(std::string_view type, std::uint32_t size, std::uint32_t pointee_size = 0);

}  // namespace abreast::detail
