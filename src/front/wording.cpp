#include "front/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace abreast::detail {
namespace {

struct ScalarFacts {
  std::string_view name;
  std::uint32_t size;
};

// clang-format off
constexpr std::array<ScalarFacts, static_cast<std::size_t>(Scalar::pointer) + 1> scalars{{
    {"struct", 0}, {"bool", 1},
    {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
    {"uint8", 1}, {"uint16", 2}, {"uint32", 4}, {"uint64", 8},
    {"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8},
    {"complex64", 8}, {"complex128", 16}, {"pointer", 8},
}};
// clang-format on

// In the order of Described::Kind.
template <class... Types>
Described::Kind first_match(const std::exception& error) {
  const std::array matches{dynamic_cast<const Types*>(&error) != nullptr...};
  return static_cast<Described::Kind>(std::ranges::find(matches, true) - matches.begin());
}

}  // namespace

std::string spell(std::string message, const Spellings& spellings) {
  for (const auto& [ours, theirs] : spellings.words) {
    for (auto at = message.find(ours); at != std::string::npos; at = message.find(ours, at + theirs.size()))
      message.replace(at, ours.size(), theirs);
  }
  return message;
}

Described describe(const std::exception& error, const Spellings& spellings) {
  Described described{first_match<ArgumentError, StateError, CompileError, OutOfMemory, DeviceFault,
                                  DeviceError, TaskError, TraceError>(error),
                      error.what()};
  if (const auto* failed = dynamic_cast<const DeviceError*>(&error)) described.status = failed->status();
  const auto* wrong = dynamic_cast<const WrongElements*>(&error);
  if (wrong != nullptr && !spellings.convert_array.empty())
    described.message =
        wrong->mismatch + " " + fmt::format(fmt::runtime(spellings.convert_array), wrong->wanted);
  // These quote the user's own text.
  if (described.kind != Described::compile && described.kind != Described::trace)
    described.message = spell(std::move(described.message), spellings);
  return described;
}

std::string element_name(Element element) {
  return element.scalar == Scalar::other
             ? fmt::format("{}-byte struct", element.size)
             : std::string(scalars[static_cast<std::size_t>(element.scalar)].name);
}

Element element_named(std::string_view name, std::uint32_t size) {
  const auto* found = std::ranges::find(scalars, name, &ScalarFacts::name);
  return {found != scalars.end() ? static_cast<Scalar>(found - scalars.begin()) : Scalar::other, size};
}

std::uint32_t size_of(Scalar scalar) { return scalars[static_cast<std::size_t>(scalar)].size; }

std::string operand_name(std::string_view task, Via via) {
  switch (via.kind) {
    case Via::Kind::reads:
      return fmt::format("{}: reads[{}]", task, via.index);
    case Via::Kind::writes:
      return fmt::format("{}: writes[{}]", task, via.index);
    case Via::Kind::source:
      return fmt::format("{}: the source", task);
    case Via::Kind::destination:
      return fmt::format("{}: the destination", task);
    default:
      return fmt::format("{}: argument {}", task, via.index + 1);
  }
}

}  // namespace abreast::detail
