#pragma once

#include <memory>
#include <span>
#include <string>

#include "abreast/detail/native_kernel.hpp"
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

  OwnedModule twin_module;
  CUfunction twin = nullptr;
  BatchLayout layout;

  std::uint64_t resident_blocks(Dim3 block, std::uint32_t shared_bytes) const override;
};

std::unique_ptr<Module> load_module(const Context& context, const Source& source,
                                    std::span<const std::string> instantiations, const DiskCache& cache);
std::unique_ptr<Module> adopt_native(const Context& context, const NativeKernel& native);

}  // namespace abreast::detail::cuda
