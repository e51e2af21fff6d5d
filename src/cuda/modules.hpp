#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "abreast/source.hpp"
#include "compile/batch_table.hpp"
#include "compile/disk_cache.hpp"
#include "cuda/context.hpp"
#include "device/module.hpp"

namespace abreast::detail::cuda {

using OwnedModule = Handle<CUmodule, &Driver::cuModuleUnload>;

struct CudaKernel final : DeviceKernel {
  const Context* context = nullptr;
  CUfunction function = nullptr;
  std::vector<CUlaunchAttribute> attributes;  // that its library launches it with. Only a graph takes any

  OwnedModule twin_module;
  CUfunction twin = nullptr;
  BatchLayout layout;

  std::uint64_t resident_blocks(Dim3 block, std::uint32_t shared_bytes) const override;
};

/// Loads the function's code, and reads its limits. The context must be current.
void set_function(CudaKernel& kernel, const Context& context, CUfunction function);

std::unique_ptr<Module> load_module(const Context& context, const Source& source,
                                    std::span<const std::string> instantiations, const DiskCache& cache);

}  // namespace abreast::detail::cuda
