#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "abreast/detail/element.hpp"
#include "abreast/error.hpp"
#include "program/access.hpp"

namespace abreast::detail {

/// An array with the wrong type of element, whose fix each language words for itself.
class WrongElements : public ArgumentError {
 public:
  WrongElements(const std::string& problem, const std::string& fix, std::string type)
      : ArgumentError(problem + " " + fix), mismatch(problem), wanted(std::move(type)) {}

  std::string mismatch;
  std::string wanted;
};

/// Messages name their fixes in C++. This is how another language puts them.
struct Spellings {
  std::span<const std::pair<std::string_view, std::string_view>> words;  // C++'s, and its own
  std::string_view convert_array{};  // a sentence, with {} for the type; empty for C++'s
};

std::string spell(std::string message, const Spellings& spellings);

/// An error, as a language with no C++ exceptions passes it on.
struct Described {
  enum Kind : std::uint8_t { argument, state, compile, memory, fault, device, task, trace, other };

  Kind kind = other;
  std::string message;
  int status = 0;
};

Described describe(const std::exception& error, const Spellings& spellings);

/// "float32", or "12-byte struct".
std::string element_name(Element element);

/// From such a name. Anything else is a struct.
Element element_named(std::string_view name, std::uint32_t size);

/// 0 for a struct.
std::uint32_t size_of(Scalar scalar);

/// "twice: argument 1".
std::string operand_name(std::string_view task, Via via);

}  // namespace abreast::detail
