#include "cuda/cuda_kernel.hpp"

#include <algorithm>

namespace abreast::detail::cuda {

std::uint32_t attribute(const Context& context, CUfunction function, CUfunction_attribute which) {
  int value = 0;
  context.check(context.driver.cuFuncGetAttribute(&value, which, function), "reading a kernel's attributes");
  return static_cast<std::uint32_t>(value);
}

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

CUfunction function_in(const Context& context, const OwnedModule& module, const std::string& symbol) {
  CUfunction function = nullptr;
  context.check(context.driver.cuModuleGetFunction(&function, module.get(), symbol.c_str()),
                "finding the kernel " + symbol);
  return function;
}

Variable variable_in(const Context& context, CUmodule module, const VariableDescription& description) {
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult status =
      context.driver.cuModuleGetGlobal(&address, &size, module, description.symbol.c_str());
  if (status != CUDA_ERROR_NOT_FOUND) context.check(status, "finding the variable " + description.name);
  return {description, reinterpret_cast<void*>(address), size, &description};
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

std::uint64_t CudaKernel::resident_blocks(Dim3 block, std::uint32_t shared_bytes) const {
  const Context::Current current(*context);
  int per_sm = 0;
  context->check(context->driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                     &per_sm, function, static_cast<int>(block.count()), shared_bytes),
                 "working out a kernel's occupancy");
  return static_cast<std::uint64_t>(per_sm) * context->info().sms;
}

}  // namespace abreast::detail::cuda
