#include "cuda/modules.hpp"

#include <algorithm>
#include <vector>

#include "compile/compiler.hpp"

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
        source_(source),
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

  Element type_of(const std::string& name) const override {
    return variable_type(source_, name, target_, cache_);
  }

  DeviceKernel& load(std::size_t index, bool for_batching) override {
    const Context::Current current(context_);
    auto kernel = std::make_unique<CudaKernel>();
    kernel->description = compiled_.kernels[index];
    add_effects(compiled_, kernel->description);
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
  Source source_;
  Target target_;
  CompiledModule compiled_;
  OwnedModule module_;
  std::vector<Variable> variables_;
  std::vector<std::unique_ptr<CudaKernel>> loaded_;
};

}  // namespace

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

}  // namespace abreast::detail::cuda
