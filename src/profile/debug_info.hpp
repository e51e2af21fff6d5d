#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace abreast::detail::profile {

struct Symbol {
  std::string function;  // mangled, or plain where it has no linkage
  std::string file;
  int line = 0;
};

/// The functions at each address of a program or library, the innermost inlined one first. An address that
/// has no symbol is left out. Only this machine's files are read.
std::map<std::uint64_t, std::vector<Symbol>> symbols_at(const std::string& file,
                                                        const std::set<std::uint64_t>& addresses);

/// The bytes of a section of a program or library. Empty where it has none, or one of over `most` bytes.
std::string section_of(const std::string& file, std::string_view name, std::size_t most);

}  // namespace abreast::detail::profile
