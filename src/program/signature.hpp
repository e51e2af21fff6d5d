#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abreast/detail/element.hpp"
#include "program/effects.hpp"

namespace abreast::detail {

struct Parameter {
  enum class Kind : std::uint8_t {
    number,  // bool, an integer, an enumeration, float or double
    pointer,
    structure,  // anything else passed by value: float4, __half, the user's own
    word,       // 8 bytes in PTX with no C++ types: a pointer or an integer
    untyped,    // only its size is known, so nothing is converted
  };

  Kind kind = Kind::number;
  // The value's type; for a pointer, the pointee's. float4 is {float32, 16}, void is {other, 0}.
  Element element{};
  bool sign_unknown = false;    // PTX spells int and unsigned alike, and an enumeration's name hides both
  bool read_only = false;       // a pointer to const
  bool hides_pointers = false;  // a pointer to pointers, or a struct by value that has room for one
  std::uint32_t offset = 0;     // in the packed arguments
  std::uint32_t size = 0;
  std::string spelling{};       // for messages: "const float*"
  Use use = Use::none;          // from its PTX, where that overrules its type
  bool takes_any_bits = false;  // as its library does, from a typed value of its size
  bool is_address = false;      // by its PTX, whatever its type

  bool takes_memory() const {
    return kind == Kind::pointer || kind == Kind::word || (kind == Kind::untyped && size == sizeof(void*));
  }
};

struct Signature {
  std::vector<Parameter> parameters;
  std::uint32_t size = 0;  // of the packed arguments: the end of the last one, without padding after it
};

/// What a compiler knows about one kernel of a module.
struct KernelDescription {
  std::string symbol;      // "_ZN2ns5scaleIfEEvPT_"
  std::string name;        // "ns::scale<float>"
  std::string expression;  // the instantiation as it was asked for, if it was
  Signature signature;
  std::vector<std::string> variables;  // symbols of the user's module variables that it can reach
  bool synchronises_grid = false;      // needs a cooperative launch
  std::optional<Effects> effects{};    // once it is loaded, where it has PTX
};

/// A `__constant__` or `__device__` variable of the user's.
struct VariableDescription {
  std::string symbol;
  std::string name;       // "ns::weights"
  bool constant = false;  // kernels can only read it
};

}  // namespace abreast::detail
