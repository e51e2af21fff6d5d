#include "cuda/modules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "compile/compiler.hpp"
#include "compile/type_names.hpp"

namespace abreast::detail::cuda {
namespace {

std::uint32_t attribute(const Context& context, CUfunction function, CUfunction_attribute which) {
  int value = 0;
  context.check(context.driver.cuFuncGetAttribute(&value, which, function), "reading a kernel's attributes");
  return static_cast<std::uint32_t>(value);
}

// Loads the code now, since a first launch that loads it stalls the device. Returns its most dynamic shared
// memory.
std::uint32_t make_ready(const Context& context, CUfunction function) {
  context.check(context.driver.cuFuncLoad(function), "loading a kernel");
  const std::uint32_t most =
      context.info().max_shared_bytes - attribute(context, function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  context.check(context.driver.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                  static_cast<int>(most)),
                "raising a kernel's limit of shared memory");
  return most;
}

void set_function(CudaKernel& kernel, const Context& context, CUfunction function) {
  const auto cluster = [&](CUfunction_attribute which) {
    return std::max(1U, attribute(context, function, which));
  };
  kernel.context = &context;
  kernel.function = function;
  kernel.max_shared_bytes = make_ready(context, function);
  kernel.max_threads = attribute(context, function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (context.info().compute_capability < 90) return;
  kernel.cluster = {cluster(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                    cluster(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                    cluster(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
}

OwnedModule load_image(const Context& context, const std::string& image) {
  CUmodule module = nullptr;
  context.check(context.driver.cuModuleLoadData(&module, image.c_str()), "loading a module");
  return {module, {&context}};
}

CUfunction function_of(const Context& context, const OwnedModule& module, const std::string& symbol) {
  CUfunction function = nullptr;
  context.check(context.driver.cuModuleGetFunction(&function, module.get(), symbol.c_str()),
                "finding the kernel " + symbol);
  return function;
}

class CompiledKernels final : public Module {
 public:
  CompiledKernels(const Context& context, const Source& source, std::span<const std::string> instantiations,
                  const DiskCache& cache)
      : context_(context),
        cache_(cache),
        target_{context.info().compute_capability, context.info().driver_version},
        compiled_(compile_module(source, instantiations, target_, cache)) {
    if (compiled_.kernels.empty()) return;
    const Context::Current current(context);
    module_ = load_image(context, compiled_.image);
    for (const VariableDescription& description : compiled_.variables) {
      CUdeviceptr address = 0;
      std::size_t size = 0;
      const CUresult status =
          context.driver.cuModuleGetGlobal(&address, &size, module_.get(), description.symbol.c_str());
      if (status != CUDA_ERROR_NOT_FOUND) context.check(status, "finding the variable " + description.name);
      variables_.push_back({description, reinterpret_cast<void*>(address), size});
    }
  }

  std::span<const KernelDescription> kernels() const override { return compiled_.kernels; }
  std::span<const Variable> variables() const override { return variables_; }

  const DeviceKernel& load(std::size_t index, bool for_batching) override {
    const Context::Current current(context_);
    auto kernel = std::make_unique<CudaKernel>();
    kernel->description = compiled_.kernels[index];
    set_function(*kernel, context_, function_of(context_, module_, kernel->description.symbol));
    kernel->unbatchable = for_batching ? add_twin(*kernel) : std::string(batching_is_off);
    return *loaded_.emplace_back(std::move(kernel));
  }

 private:
  // Returns why there is none, if there is none.
  std::string add_twin(CudaKernel& kernel) const {
    const auto result = compile_batched(compiled_, kernel.description.symbol, target_, cache_);
    if (const auto* refusal = std::get_if<Unbatchable>(&result)) return refusal->reason;

    const auto& twin = std::get<BatchedKernel>(result);
    kernel.twin_module = load_image(context_, twin.image);
    kernel.twin = function_of(context_, kernel.twin_module, twin.symbol);
    if (make_ready(context_, kernel.twin) < kernel.max_shared_bytes)
      return "would have less shared memory in a batch";
    kernel.layout = twin.layout;
    kernel.batch_max_threads = attribute(context_, kernel.twin, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    kernel.batch_capacity = twin.layout.capacity;
    return "";
  }

  const Context& context_;
  const DiskCache& cache_;
  Target target_;
  CompiledModule compiled_;
  OwnedModule module_;
  std::vector<Variable> variables_;
  std::vector<std::unique_ptr<CudaKernel>> loaded_;
};

class AdoptedKernel final : public Module {
 public:
  AdoptedKernel(const Context& context, const NativeKernel& native) {
    if (native.handle == nullptr) {
      throw ArgumentError(
          fmt::format("The CUDA runtime does not know this function as a kernel: {}. Pass a __global__ "
                      "function that nvcc built for this GPU.",
                      native.why_none));
    }
    const Context::Current current(context);
    CUfunction function = nullptr;
    context.check(context.driver.cuKernelGetFunction(&function, static_cast<CUkernel>(native.handle)),
                  "loading a kernel that nvcc built");
    set_function(kernel_, context, function);
    kernel_.unbatchable = "has no PTX here: embed its file with abreast_embed_kernels";

    const char* symbol = nullptr;
    context.check(context.driver.cuFuncGetName(&symbol, function), "reading a kernel's name");
    kernel_.description.symbol = symbol;
    kernel_.description.name = split_function(demangle(symbol)).name;
    for (const NativeParameter& parameter : native.parameters) add_parameter(parameter);
  }

  std::span<const KernelDescription> kernels() const override { return {&kernel_.description, 1}; }
  std::span<const Variable> variables() const override { return {}; }
  const DeviceKernel& load(std::size_t /*kernel*/, bool /*for_batching*/) override { return kernel_; }

 private:
  void add_parameter(const NativeParameter& native) {
    Signature& signature = kernel_.description.signature;
    const Context& context = *kernel_.context;
    std::size_t offset = 0;
    std::size_t size = 0;
    context.check(
        context.driver.cuFuncGetParamInfo(kernel_.function, signature.parameters.size(), &offset, &size),
        "reading a kernel's parameters");
    if (size != native.element.size) {
      throw ArgumentError(fmt::format(
          "{}: parameter {} has {} bytes on the host and {} on the GPU. Give it one layout on both.",
          kernel_.description.name, signature.parameters.size() + 1, native.element.size, size));
    }
    const std::string type = split_function(demangle(native.mangled_type)).parameter_types.at(0);
    Parameter parameter = describe_parameter(type, native.element.size, native.pointee_size);
    const bool enumeration = parameter.kind == Parameter::Kind::structure &&
                             native.element.scalar >= Scalar::boolean &&
                             native.element.scalar <= Scalar::uint64;
    if (enumeration)
      parameter = {.element = native.element, .size = parameter.size, .spelling = parameter.spelling};
    parameter.offset = static_cast<std::uint32_t>(offset);
    signature.size = parameter.offset + parameter.size;
    signature.parameters.push_back(std::move(parameter));
  }

  CudaKernel kernel_;
};

}  // namespace

std::uint64_t CudaKernel::resident_blocks(Dim3 block, std::uint32_t shared_bytes) const {
  const Context::Current current(*context);
  int per_sm = 0;
  context->check(context->driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                     &per_sm, function, static_cast<int>(block.count()), shared_bytes),
                 "working out a kernel's occupancy");
  return static_cast<std::uint64_t>(per_sm) * context->info().sms;
}

std::unique_ptr<Module> load_module(const Context& context, const Source& source,
                                    std::span<const std::string> instantiations, const DiskCache& cache) {
  return std::make_unique<CompiledKernels>(context, source, instantiations, cache);
}

std::unique_ptr<Module> adopt_native(const Context& context, const NativeKernel& native) {
  return std::make_unique<AdoptedKernel>(context, native);
}

}  // namespace abreast::detail::cuda
