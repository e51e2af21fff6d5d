#include "compile/signatures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "compile/type_names.hpp"
#include "ptx/reach.hpp"

namespace abreast::detail {
namespace {

using Kind = Parameter::Kind;

// The symbol of probe<F, sizes<F>> spells out a kernel's types, and the size of what each points to.
constexpr std::string_view probe_text = R"(
namespace __abreast {
template <unsigned...> struct sizes {};
template <class __t, class = void> struct pointee { enum : unsigned { __size = 0 }; };
template <class __t> struct pointee<__t*, decltype(void(sizeof(__t)))> { enum : unsigned { __size = sizeof(__t) }; };
template <class... __t> __device__ sizes<pointee<__t>::__size...> sizes_of(void (*)(__t...));
template <class __function, class __sizes> __global__ void probe(__function, __sizes) {}
}
)";

Element integer_element(std::uint32_t size) {
  if (size == 1) return element_of<std::int8_t>;
  if (size == 2) return element_of<std::int16_t>;
  return size == 4 ? element_of<std::int32_t> : element_of<std::int64_t>;
}

Parameter from_ptx(const ptx::KernelParameter& declared) {
  Parameter parameter{
      .offset = declared.offset, .size = declared.size, .spelling = std::string(declared.type)};
  if (declared.is_array || declared.is_opaque || declared.size > 8) {
    parameter.kind = Kind::structure;
    parameter.element = {Scalar::other, declared.size};
    parameter.hides_pointers = declared.size >= 8;
    parameter.spelling = fmt::format("a struct of {} bytes", declared.size);
  } else if (declared.type.starts_with(".f16")) {
    parameter.kind = Kind::structure;
    parameter.element = {Scalar::float16, declared.size};
  } else if (declared.type.starts_with(".f")) {
    parameter.element = declared.size == 4 ? element_of<float> : element_of<double>;
    parameter.spelling = declared.size == 4 ? "float" : "double";
  } else {
    parameter.kind = declared.size == 8 ? Kind::word : Kind::number;
    parameter.element = integer_element(declared.size);
    parameter.sign_unknown = true;
    parameter.spelling = declared.size == 8 ? "a pointer or a 64-bit integer"
                                            : fmt::format("an integer of {} bits", declared.size * 8);
  }
  return parameter;
}

// Nothing where the type cannot be the one that was declared.
std::optional<Parameter> from_type(const ptx::KernelParameter& declared, std::string_view type,
                                   std::uint32_t pointee_size, bool may_be_dependent) {
  Parameter parameter = describe_parameter(type, declared.size, pointee_size);
  parameter.offset = declared.offset;
  if (parameter.kind == Kind::number) {
    if (parameter.element.size != declared.size || declared.is_array) return std::nullopt;
  } else if (parameter.kind != Kind::structure) {
    if (declared.size != 8 || declared.is_array) return std::nullopt;
  } else if (!declared.is_array && declared.size <= 8 && parameter.element.scalar == Scalar::other) {
    // Structs are passed as bytes, so this is an enumeration, or a name such as T::pointer.
    Parameter scalar = from_ptx(declared);
    if (scalar.kind == Kind::word && !may_be_dependent) scalar.kind = Kind::number;
    scalar.spelling = std::move(parameter.spelling);
    return scalar;
  }
  return parameter;
}

// Numba's names are mangled too, but it spreads an array over several parameters. Then the types do not fit.
std::optional<Signature> from_types(const ptx::Function& kernel, std::span<const std::string> types,
                                    std::span<const std::uint32_t> pointee_sizes, bool may_be_dependent) {
  if (types.size() != kernel.parameters.size()) return std::nullopt;
  Signature signature;
  for (std::size_t index = 0; index < types.size(); ++index) {
    const std::uint32_t pointee_size = index < pointee_sizes.size() ? pointee_sizes[index] : 0;
    auto parameter = from_type(kernel.parameters[index], types[index], pointee_size, may_be_dependent);
    if (!parameter) return std::nullopt;
    signature.size = parameter->offset + parameter->size;
    signature.parameters.push_back(*std::move(parameter));
  }
  return signature;
}

bool is_template(std::string_view name) { return name.ends_with('>'); }

bool needs_probe(const KernelDescription& kernel) {
  return std::ranges::any_of(kernel.signature.parameters, [&](const Parameter& parameter) {
    if (!kernel.symbol.starts_with("_Z")) return true;
    if (parameter.kind == Kind::pointer) {
      return parameter.element.size == 0 && parameter.spelling != "void*" &&
             parameter.spelling != "const void*";
    }
    // In a template's symbol, T::value_type stays as it was written.
    return is_template(kernel.name) &&
           describe_parameter(parameter.spelling, 1).element.scalar == Scalar::other;
  });
}

std::string probe_expression(const KernelDescription& kernel) {
  std::string type;
  if (kernel.symbol.starts_with("_Z") && !is_template(kernel.name)) {
    // Its name may be overloaded, but its types are all that is needed.
    type = fmt::format("void (*)({})",
                       fmt::join(split_function(ptx::source_name(kernel.symbol)).parameter_types, ", "));
  } else {
    const std::string& name = kernel.expression.empty() ? kernel.name : kernel.expression;
    type = fmt::format("decltype(+({}))", name);
  }
  return fmt::format("__abreast::probe<{0}, decltype(__abreast::sizes_of(static_cast<{0}>(nullptr)))>", type);
}

void apply_probe(KernelDescription& kernel, const ptx::Module& module, const std::string& symbol) {
  const std::vector<std::string> answers = split_function(ptx::source_name(symbol)).parameter_types;
  if (answers.size() != 2) return;
  std::vector<std::uint32_t> sizes;
  const std::string& list = answers[1];  // __abreast::sizes<4u, 0u>
  for (std::size_t at = list.find('<'); at != std::string::npos; at = list.find(',', at + 1)) {
    sizes.push_back(static_cast<std::uint32_t>(std::strtoul(list.c_str() + at + 1, nullptr, 10)));
  }
  const auto types = split_function(answers[0]).parameter_types;
  if (auto signature = from_types(*module.function(kernel.symbol), types, sizes, false)) {
    kernel.signature = *std::move(signature);
  }
}

// One kernel that cannot be named, such as an extern "C" one in a namespace, fails a whole probe. Halving the
// list finds it, and it keeps the signature that it has.
void probe(std::span<KernelDescription* const> kernels, const ptx::Module& module,
           const SourceCompiler& compiler) {
  std::vector<std::string> expressions;
  for (const KernelDescription* kernel : kernels) expressions.push_back(probe_expression(*kernel));
  if (const auto symbols = compiler.probe(probe_text, expressions)) {
    for (std::size_t index = 0; index < kernels.size(); ++index) {
      apply_probe(*kernels[index], module, symbols->at(index));
    }
  } else if (kernels.size() > 1) {
    probe(kernels.first(kernels.size() / 2), module, compiler);
    probe(kernels.subspan(kernels.size() / 2), module, compiler);
  }
}

}  // namespace

Signature signature_of(const ptx::Function& kernel) {
  if (kernel.name->text.starts_with("_Z")) {
    const FunctionName function = split_function(ptx::source_name(kernel.name->text));
    if (auto typed = from_types(kernel, function.parameter_types, {}, is_template(function.name))) {
      return *std::move(typed);
    }
  }
  Signature signature;
  for (const ptx::KernelParameter& declared : kernel.parameters) {
    signature.parameters.push_back(from_ptx(declared));
    signature.size = declared.offset + declared.size;
  }
  return signature;
}

void complete_signatures(std::span<KernelDescription> kernels, const ptx::Module& module,
                         const SourceCompiler& compiler) {
  std::vector<KernelDescription*> incomplete;
  for (KernelDescription& kernel : kernels) {
    if (needs_probe(kernel)) incomplete.push_back(&kernel);
  }
  if (!incomplete.empty()) probe(incomplete, module, compiler);
}

}  // namespace abreast::detail
