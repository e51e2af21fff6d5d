#pragma once

#include <map>
#include <memory>
#include <string>

#include "abreast/detail/native_kernel.hpp"
#include "compile/compiler.hpp"
#include "ptx/fatbin_index.hpp"

namespace abreast::detail::cuda {

/// The PTX of kernels that something else compiled. One thread at a time may use it.
class ForeignCode {
 public:
  struct Found {
    std::shared_ptr<const CompiledModule> code{};
    std::string why_none{};  // completes "not batched: it ..."
  };

  Found find(const NativeKernel& native, std::string_view symbol, ptx::FatbinIndex::Architectures built_for);

 private:
  Found from_fatbins(const ptx::FatbinIndex& index, std::string_view symbol,
                     ptx::FatbinIndex::Architectures built_for);
  Found from_text(std::string text, std::string_view assembler_options);

  // Where each entry lies. A library may be unloaded, and another be loaded in its place.
  using Layout = std::vector<std::uint64_t>;
  std::map<Layout, ptx::FatbinIndex> indexes_;
  std::map<std::pair<std::string_view, std::string>, std::shared_ptr<const CompiledModule>> modules_;
};

}  // namespace abreast::detail::cuda
