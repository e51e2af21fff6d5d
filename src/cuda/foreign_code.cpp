#include "cuda/foreign_code.hpp"

#include <fmt/core.h>

#include "cuda/cuda_kernel.hpp"
#include "cuda/linked_fatbins.hpp"

namespace abreast::detail::cuda {

ForeignCode::Found ForeignCode::find(const NativeKernel& native, std::string_view symbol,
                                     ptx::FatbinIndex::Architectures built_for) try {
  if (native.built_here != nullptr) return {static_cast<const CudaKernel*>(native.built_here)->code};
  if (native.host_function != nullptr) {
    std::vector<ptx::Fatbin> fatbins = fatbins_beside(native.host_function);
    Layout key;
    for (const ptx::Fatbin& fatbin : fatbins) {
      for (const ptx::FatbinEntry& entry : fatbin)
        key.insert(key.end(), {reinterpret_cast<std::uintptr_t>(entry.packed.data()), entry.packed.size(),
                               entry.unpacked_bytes});
    }
    return from_fatbins(indexes_.try_emplace(key, std::move(fatbins)).first->second, symbol, built_for);
  }
  if (auto fatbin = ptx::read_fatbin(native.fatbin))
    return from_fatbins(ptx::FatbinIndex({*std::move(fatbin)}), symbol, built_for);
  return {.why_none =
              native.why_none.empty() ? "has no PTX here: give abreast::kernel its source" : native.why_none};
} catch (const CompileError& error) {
  return {.why_none = fmt::format("has PTX that could not be read: {}", error.what())};
}

ForeignCode::Found ForeignCode::from_fatbins(const ptx::FatbinIndex& index, std::string_view symbol,
                                             ptx::FatbinIndex::Architectures built_for) {
  auto found = index.find(symbol, built_for);
  if (auto* own = std::get_if<ptx::FatbinIndex::Found>(&found))
    return from_text(std::move(own->ptx), own->assembler_options);
  if (std::get<ptx::FatbinIndex::Missing>(found) == ptx::FatbinIndex::Missing::no_ptx) {
    return {.why_none =
                fmt::format("has no PTX here: build it with -gencode arch=compute_{0},code=compute_{0} too, "
                            "and without -rdc",
                            built_for.of_ptx)};
  }
  return {.why_none =
              "has no PTX here, since the program has other code under its name: rename a static kernel, or "
              "build for one variant of the GPU"};
}

// A module's kernels are adopted one by one, and share what was read.
ForeignCode::Found ForeignCode::from_text(std::string text, std::string_view assembler_options) {
  if (const auto known = modules_.find({text, std::string(assembler_options)}); known != modules_.end())
    return {known->second};
  const auto code = std::make_shared<const CompiledModule>(read_ptx(std::move(text), assembler_options));
  return {modules_[{code->ptx, std::string(assembler_options)}] = code};
}

}  // namespace abreast::detail::cuda
