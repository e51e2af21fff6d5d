#include "system/symbols.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace abreast::detail {

std::string demangle(const std::string& symbol) {
  // The demangler would read a C function called `f` as the type float, so a bare lower-case name stays.
  // That also leaves the typeid name of a lone built-in type, which nothing here asks for.
  if (symbol.empty() || (symbol.front() >= 'a' && symbol.front() <= 'z')) return symbol;
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, &status), &std::free);
  return status == 0 ? std::string(text.get()) : symbol;
}

}  // namespace abreast::detail
