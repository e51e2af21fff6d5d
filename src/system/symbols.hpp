#pragma once

#include <string>

namespace abreast::detail {

/// The C++ spelling of a mangled symbol, or of the `typeid` name of a function, pointer or class. Any other
/// text comes back as it is.
std::string demangle(const std::string& symbol);

/// For a symbol alone: a C function's name may look like a type's.
inline std::string demangle_symbol(const std::string& symbol) {
  return symbol.starts_with("_Z") ? demangle(symbol) : symbol;
}

}  // namespace abreast::detail
