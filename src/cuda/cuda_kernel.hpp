#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compile/compiler.hpp"
#include "cuda/context.hpp"
#include "device/module.hpp"

namespace abreast::detail::cuda {

using OwnedModule = Handle<CUmodule, &Driver::cuModuleUnload>;

struct CudaKernel final : DeviceKernel {
  const Context* context = nullptr;
  CUfunction function = nullptr;
  std::vector<CUlaunchAttribute> attributes;  // that its library launches it with. Only a graph takes any

  std::shared_ptr<const CompiledModule> code;  // null where it has no PTX
  std::vector<CUdeviceptr> links;              // of its description's variables
  OwnedModule twin_module;
  CUfunction twin = nullptr;
  BatchLayout layout;

  std::uint64_t resident_blocks(Dim3 block, std::uint32_t shared_bytes) const override;
};

inline Target target_of(const Context& context) {
  return {context.info().compute_capability, context.info().driver_version};
}

// For these, the context must be current.

OwnedModule load_image(const Context& context, const std::string& image);
CUfunction function_in(const Context& context, const OwnedModule& module, const std::string& symbol);
Variable variable_in(const Context& context, CUmodule module, const VariableDescription& description);
std::uint32_t attribute(const Context& context, CUfunction function, CUfunction_attribute which);

/// Loads the code now, since a first launch that loads it stalls the device. Returns its most dynamic shared
/// memory.
std::uint32_t make_ready(const Context& context, CUfunction function);

/// Loads the function's code, and reads its limits.
void set_function(CudaKernel& kernel, const Context& context, CUfunction function);

}  // namespace abreast::detail::cuda
