#include "cuda/adopted.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "compile/type_names.hpp"

namespace abreast::detail::cuda {
namespace {

Parameter from_host_type(const NativeParameter& native) {
  const std::string type = split_function(demangle(native.mangled_type)).parameter_types.at(0);
  const Parameter parameter = describe_parameter(type, native.element.size, native.pointee_size);
  const bool enumeration = parameter.kind == Parameter::Kind::structure &&
                           native.element.scalar >= Scalar::boolean &&
                           native.element.scalar <= Scalar::uint64;
  return enumeration
             ? Parameter{.element = native.element, .size = parameter.size, .spelling = parameter.spelling}
             : parameter;
}

Parameter untyped(std::uint32_t size) {
  return {.kind = Parameter::Kind::untyped,
          .element = {Scalar::other, size},
          .size = size,
          .spelling = fmt::format("{} bytes of an unknown type", size)};
}

Parameter from_element(Element element) {
  if (element.scalar == Scalar::pointer) return describe_parameter("void*", element.size);
  if (element.scalar == Scalar::other || element.scalar > Scalar::float64 ||
      element.scalar == Scalar::float16)
    return untyped(element.size);
  // PyCUDA's users declare pointers as 64-bit integers too.
  if (element.size == sizeof(void*) && element.scalar != Scalar::float64) {
    return {.kind = Parameter::Kind::word,
            .element = element,
            .sign_unknown = true,
            .size = element.size,
            .spelling = "a pointer or a 64-bit integer"};
  }
  const bool real = element.scalar >= Scalar::float32;
  return {.element = element,
          .size = element.size,
          .spelling = fmt::format("{} of {} bits", real ? "a real number" : "an integer", 8 * element.size)};
}

// An unknown name may be an enumeration or a dependent type as well as a struct.
Parameter from_symbol(const std::string& type, std::uint32_t size) {
  const Parameter parameter = describe_parameter(type, size);
  const bool fits = parameter.kind == Parameter::Kind::pointer
                        ? size == sizeof(void*)
                        : parameter.element.size == size && parameter.element.scalar != Scalar::other;
  return fits ? parameter : untyped(size);
}

class AdoptedKernel final : public Module {
 public:
  AdoptedKernel(const Context& context, const Rewriter& rewriter, ForeignCode& foreign_code,
                const NativeKernel& native)
      : context_(context), rewriter_(rewriter) {
    if (native.handle == nullptr) {
      throw ArgumentError(
          fmt::format("The CUDA runtime does not know this function as a kernel: {}. Pass a __global__ "
                      "function that nvcc built for this GPU.",
                      native.why_none));
    }
    const Context::Current current(context);
    auto* function = static_cast<CUfunction>(native.handle);
    if (!native.is_function) {
      context.check(context.driver.cuKernelGetFunction(&function, static_cast<CUkernel>(native.handle)),
                    "loading a compiled kernel");
    }
    set_function(kernel_, context, function);
    if (native.built_here != nullptr) {
      kernel_.description = native.built_here->description;
    } else {
      describe(native);
    }
    const auto version = [&](CUfunction_attribute which) {
      return static_cast<int>(attribute(context, function, which));
    };
    auto [code, why_none] = foreign_code.find(
        native, kernel_.description.symbol,
        {version(CU_FUNC_ATTRIBUTE_PTX_VERSION), version(CU_FUNC_ATTRIBUTE_BINARY_VERSION)});
    kernel_.unbatchable = code ? "differs from the PTX that was found for it" : why_none;
    if (!code || (native.built_here == nullptr && !learn_from(*code))) return;
    kernel_.code = std::move(code);
    for (const VariableDescription& each : kernel_.code->variables) {
      if (std::ranges::count(kernel_.description.variables, each.symbol) != 0)
        variables_.push_back(variable_in(context, module(), each));
    }
  }

  ~AdoptedKernel() override { Rewriter::wait_for_compilers(); }

  std::span<const KernelDescription> kernels() const override { return {&kernel_.description, 1}; }
  std::span<const Variable> variables() const override { return variables_; }

  DeviceKernel& load(std::size_t /*kernel*/, bool for_batching) override {
    if (!kernel_.code) return kernel_;
    const Context::Current current(context_);
    kernel_.unbatchable =
        for_batching ? rewriter_.add_twin(kernel_, variables_) : std::string(batching_is_off);
    return kernel_;
  }

  std::optional<Variable> look_up(const std::string& symbol) const override {
    const Context::Current current(context_);
    const Variable found = variable_in(context_, module(), {symbol, symbol});
    return found.address != nullptr ? std::optional(found) : std::nullopt;
  }

 private:
  CUmodule module() const {
    CUmodule own = nullptr;
    context_.check(context_.driver.cuFuncGetModule(&own, kernel_.function), "finding a kernel's module");
    return own;
  }

  // False where the PTX cannot be this kernel's.
  bool learn_from(const CompiledModule& code) {
    KernelDescription& own = kernel_.description;
    const auto read = std::ranges::find(code.kernels, own.symbol, &KernelDescription::symbol);
    const auto place = [](const Parameter& each) { return std::pair(each.offset, each.size); };
    if (read == code.kernels.end() ||
        !std::ranges::equal(own.signature.parameters, read->signature.parameters, {}, place, place))
      return false;
    for (std::size_t index = 0; Parameter & parameter : own.signature.parameters) {
      const Parameter& typed = read->signature.parameters[index++];
      if (parameter.kind != Parameter::Kind::untyped || typed.kind == Parameter::Kind::structure) continue;
      parameter = typed;
      parameter.takes_any_bits = true;
    }
    own.variables = read->variables;
    add_effects(code, own);
    return true;
  }

  struct Place {
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  // The driver tells their number only by refusing the one after the last.
  std::vector<Place> parameter_places(std::size_t most) const {
    std::vector<Place> places;
    for (Place place; places.size() < most; places.push_back(place)) {
      const CUresult status =
          context_.driver.cuFuncGetParamInfo(kernel_.function, places.size(), &place.offset, &place.size);
      if (status == CUDA_ERROR_INVALID_VALUE) break;
      context_.check(status, "reading a kernel's parameters");
    }
    return places;
  }

  void describe(const NativeKernel& native) {
    const char* symbol = nullptr;
    context_.check(context_.driver.cuFuncGetName(&symbol, kernel_.function), "reading a kernel's name");
    const FunctionName function = split_function(demangle(symbol));
    kernel_.description.symbol = symbol;
    kernel_.description.name = function.name;

    const std::vector<Place> places =
        parameter_places(native.from_library ? SIZE_MAX : native.parameters.size());
    const bool declared = !native.parameters.empty();
    if (declared && native.parameters.size() != places.size()) {
      throw ArgumentError(
          fmt::format("{}: {} parameter types are declared, but it has {}. Correct the declaration.",
                      function.name, native.parameters.size(), places.size()));
    }
    Signature& signature = kernel_.description.signature;
    for (std::size_t index = 0; index < places.size(); ++index) {
      const auto size = static_cast<std::uint32_t>(places[index].size);
      Parameter parameter = untyped(size);
      if (declared) {
        parameter = from_declaration(native.parameters[index], index, size);
      } else if (function.parameter_types.size() == places.size()) {
        parameter = from_symbol(function.parameter_types[index], size);
      }
      parameter.offset = static_cast<std::uint32_t>(places[index].offset);
      signature.size = parameter.offset + parameter.size;
      signature.parameters.push_back(std::move(parameter));
    }
  }

  Parameter from_declaration(const NativeParameter& native, std::size_t index, std::uint32_t size) const {
    if (size != native.element.size) {
      throw ArgumentError(fmt::format(
          "{}: parameter {} has {} bytes on the host and {} on the GPU. Give it one layout on both.",
          kernel_.description.name, index + 1, native.element.size, size));
    }
    return native.mangled_type != nullptr ? from_host_type(native) : from_element(native.element);
  }

  const Context& context_;
  const Rewriter& rewriter_;
  CudaKernel kernel_;
  std::vector<Variable> variables_;
};

}  // namespace

std::unique_ptr<Module> adopt_native(const Context& context, const Rewriter& rewriter,
                                     ForeignCode& foreign_code, const NativeKernel& native) {
  return std::make_unique<AdoptedKernel>(context, rewriter, foreign_code, native);
}

CUfunction function_launched(const Driver& driver, Stream stream, const std::function<bool()>& launch) {
  const auto check = [](CUresult status) {
    if (status != CUDA_SUCCESS) {
      throw DeviceError(fmt::format("Capturing a launch, to find its kernel, failed with CUDA error {}.",
                                    static_cast<int>(status)),
                        status);
    }
  };
  check(driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  bool launched = false;
  std::exception_ptr error;
  try {
    launched = launch();
  } catch (...) {
    error = std::current_exception();
  }
  CUgraph graph = nullptr;
  const CUresult ended = driver.cuStreamEndCapture(stream, &graph);
  const std::unique_ptr<CUgraph_st, decltype(driver.cuGraphDestroy)> owned(graph, driver.cuGraphDestroy);
  if (error) std::rethrow_exception(error);
  if (!launched) return nullptr;

  check(ended);
  CUgraphNode node = nullptr;
  std::size_t count = 1;
  check(driver.cuGraphGetNodes(graph, &node, &count));
  CUDA_KERNEL_NODE_PARAMS found{};
  check(driver.cuGraphKernelNodeGetParams(node, &found));
  return found.func;
}

}  // namespace abreast::detail::cuda
