#include "compile/type_names.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <optional>

namespace abreast::detail {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

struct KnownType {
  std::string_view name;
  Element element;
};

constexpr std::array numbers = std::to_array<KnownType>({
    {"bool", element_of<bool>},
    {"char", element_of<char>},
    {"signed char", element_of<signed char>},
    {"unsigned char", element_of<unsigned char>},
    {"short", element_of<short>},
    {"unsigned short", element_of<unsigned short>},
    {"int", element_of<int>},
    {"unsigned int", element_of<unsigned>},
    {"long", element_of<long>},
    {"unsigned long", element_of<unsigned long>},
    {"long long", element_of<long long>},
    {"unsigned long long", element_of<unsigned long long>},
    {"char8_t", element_of<char8_t>},
    {"char16_t", element_of<char16_t>},
    {"char32_t", element_of<char32_t>},
    {"wchar_t", element_of<wchar_t>},
    {"float", element_of<float>},
    {"double", element_of<double>},
});

constexpr std::array plain_structs = std::to_array<KnownType>({
    {"dim3", {Scalar::uint32, 12}},
    {"__half", {Scalar::float16, 2}},
    {"__half2", {Scalar::float16, 4}},
    {"__nv_bfloat16", {Scalar::bfloat16, 2}},
    {"__nv_bfloat162", {Scalar::bfloat16, 4}},
    {"__int128", {Scalar::other, 16}},
    {"unsigned __int128", {Scalar::other, 16}},
});

constexpr std::array vector_lanes = std::to_array<KnownType>({
    {"char", element_of<signed char>},
    {"uchar", element_of<unsigned char>},
    {"short", element_of<short>},
    {"ushort", element_of<unsigned short>},
    {"int", element_of<int>},
    {"uint", element_of<unsigned>},
    {"long", element_of<long>},
    {"ulong", element_of<unsigned long>},
    {"longlong", element_of<long long>},
    {"ulonglong", element_of<unsigned long long>},
    {"float", element_of<float>},
    {"double", element_of<double>},
});

template <std::size_t count>
std::optional<Element> look_up(const std::array<KnownType, count>& types, std::string_view name) {
  for (const KnownType& type : types) {
    if (type.name == name) return type.element;
  }
  return std::nullopt;
}

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

bool drop_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// Returns whether `const` was among the qualifiers.
bool drop_qualifiers(std::string_view& type) {
  bool constant = false;
  while (true) {
    if (drop_suffix(type, " const")) {
      constant = true;
    } else if (!drop_suffix(type, " volatile") && !drop_suffix(type, " restrict")) {
      return constant;
    }
  }
}

int nesting(char letter) {
  if (letter == '(' || letter == '<' || letter == '[' || letter == '{') return 1;
  return letter == ')' || letter == '>' || letter == ']' || letter == '}' ? -1 : 0;
}

// Searches from the end because a return type, which comes first, may hold an unmatched `<` operator.
std::size_t last_outside_brackets(std::string_view text, char wanted) {
  int depth = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    depth += nesting(text[at]);
    if (depth == 0 && text[at] == wanted) return at;
  }
  return nowhere;
}

std::optional<Element> vector_element(std::string_view name) {
  if (!drop_suffix(name, "_16a")) drop_suffix(name, "_32a");  // CUDA 13's double4_32a and its like
  if (name.empty() || name.back() < '1' || name.back() > '4') return std::nullopt;
  std::optional<Element> element = look_up(vector_lanes, name.substr(0, name.size() - 1));
  if (element) element->size *= static_cast<std::uint32_t>(name.back() - '0');
  return element;
}

std::optional<Element> complex_element(std::string_view name) {
  Element element;
  if (drop_suffix(name, "complex<float>")) {
    element = {Scalar::complex64, 8};
  } else if (drop_suffix(name, "complex<double>")) {
    element = {Scalar::complex128, 16};
  } else {
    return std::nullopt;
  }
  if (name.empty()) return element;
  // Only the start is compared, since these libraries add inline namespaces.
  for (const std::string_view library : {"std::", "cuda::std::", "thrust::", "pycuda::"}) {
    if (name.starts_with(library) && name.ends_with("::")) return element;
  }
  return std::nullopt;
}

std::optional<Element> pointer_free_element(std::string_view name) {
  if (auto element = look_up(numbers, name)) return element;
  if (auto element = look_up(plain_structs, name)) return element;
  if (auto element = vector_element(name)) return element;
  return complex_element(name);
}

// Takes " [3][4]" off a type, and returns 12; or 0 where a bound is missing.
std::uint32_t drop_bounds(std::string_view& type) {
  std::uint32_t count = 1;
  while (type.ends_with(']')) {
    const std::size_t open = type.rfind('[');
    if (open == nowhere) break;
    std::uint32_t bound = 0;
    std::from_chars(type.data() + open + 1, type.data() + type.size(), bound);
    count *= bound;
    type = trimmed(type.substr(0, open));
  }
  return count;
}

// "float const*" is what the demangler writes; "const float*" is what people do.
std::string usual_spelling(std::string_view type) {
  int depth = 0;
  for (std::size_t at = 0; at < type.size() && (depth > 0 || type[at] != '*'); ++at) {
    depth += nesting(type[at]);
    const std::string_view rest = type.substr(at);
    if (depth == 0 && (rest == " const" || rest.starts_with(" const*") || rest.starts_with(" const "))) {
      return std::string("const ").append(type.substr(0, at)).append(rest.substr(6));
    }
  }
  return std::string(type);
}

// `count` is above 1 for a pointer to an array, whose element is then a row, as float3 is.
void describe_pointee(Parameter& pointer, std::string_view type, std::uint32_t count, std::uint32_t size) {
  pointer.kind = Parameter::Kind::pointer;
  pointer.read_only = drop_qualifiers(type);
  if (type.ends_with('*')) {
    pointer.element = {Scalar::pointer, 8 * count};
    pointer.hides_pointers = true;
  } else if (const auto known = pointer_free_element(type)) {
    pointer.element = {known->scalar, known->size * count};
  } else {
    pointer.element = {Scalar::other, type == "void" ? 0 : size};
  }
}

// For types with a declarator in brackets: "float (*) [3]", "float (*)(float)", "float (**) [3]".
void describe_bracketed(Parameter& parameter, std::string_view type, std::uint32_t pointee_size) {
  const bool function = type.ends_with(')');
  const std::uint32_t count = drop_bounds(type);
  if (function) type = type.substr(0, last_outside_brackets(type, '('));
  const std::size_t open = last_outside_brackets(type, '(');
  std::string_view declarator = open == nowhere ? "" : type.substr(open + 1, type.size() - open - 2);
  drop_qualifiers(declarator);
  if (declarator != "*" && declarator != "&") {
    describe_pointee(parameter, "void*", 1, 0);
  } else if (function) {
    parameter.kind = Parameter::Kind::word;  // an address in code, which no array has
    parameter.element = element_of<std::uint64_t>;
  } else {
    describe_pointee(parameter, trimmed(type.substr(0, open)), count, pointee_size);
  }
}

}  // namespace

FunctionName split_function(std::string_view demangled) {
  drop_suffix(demangled, " noexcept");
  const std::size_t open = demangled.ends_with(')') ? last_outside_brackets(demangled, '(') : nowhere;
  if (open == nowhere) return {std::string(demangled), {}};

  FunctionName function;
  std::string_view head = demangled.substr(0, open);
  if (const std::size_t space = last_outside_brackets(head, ' '); space != nowhere) {
    head.remove_prefix(space + 1);
  }
  if (head != "(*)" && head != "(&)") function.name = head;

  std::string_view list = demangled.substr(open + 1, demangled.size() - open - 2);
  while (!list.empty()) {
    const std::size_t comma = last_outside_brackets(list, ',');
    const std::string_view type = trimmed(comma == nowhere ? list : list.substr(comma + 1));
    if (!type.empty()) function.parameter_types.emplace(function.parameter_types.begin(), type);
    list = list.substr(0, comma == nowhere ? 0 : comma);
  }
  return function;
}

Parameter describe_parameter(std::string_view type, std::uint32_t size, std::uint32_t pointee_size) {
  type = trimmed(type);
  drop_qualifiers(type);
  Parameter parameter{.size = size, .spelling = usual_spelling(type)};
  if (type.ends_with('*') || type.ends_with('&')) {
    describe_pointee(parameter, type.substr(0, type.size() - 1), 1, pointee_size);
  } else if (type.ends_with(']') || (type.ends_with(')') && type != "decltype(nullptr)")) {
    describe_bracketed(parameter, type, pointee_size);
  } else if (const auto number = look_up(numbers, type)) {
    parameter.element = *number;
  } else {
    const std::optional<Element> known = pointer_free_element(type);
    parameter.kind = Parameter::Kind::structure;
    parameter.element = {known ? known->scalar : Scalar::other, size};
    parameter.hides_pointers = !known && size >= sizeof(void*);
  }
  return parameter;
}

}  // namespace abreast::detail
