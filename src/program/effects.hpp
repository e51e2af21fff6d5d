#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace abreast::detail {

/// What a kernel does with the memory at an address. Each one includes those before it.
enum class Use : std::uint8_t {
  none,
  read,
  maybe_written,  // the address is stored, goes to unknown code, or has a part in that of a write
  written,        // some instruction writes there
};

/// Of 8 bytes of a kernel's arguments.
struct WordEffect {
  std::uint32_t parameter = 0;
  std::uint32_t offset = 0;  // in the parameter
  Use use = Use::none;
  bool is_address = false;  // it may be where an access starts from. A stride has a use, but is not one
};

struct VariableEffect {
  std::string symbol;
  Use use = Use::none;
};

/// What a kernel's PTX shows that it touches. It errs towards too much.
struct Effects {
  std::vector<WordEffect> words;
  std::vector<VariableEffect> variables;
  Use elsewhere = Use::none;  // through addresses that it loads, or makes up
  bool is_partial = false;    // it uses textures, or code or instructions that are not known
};

}  // namespace abreast::detail
