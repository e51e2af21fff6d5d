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

  /// `architecture` is the virtual one that the kernel was compiled for.
  Found find(const NativeKernel& native, std::string_view symbol, int architecture);

 private:
  Found from_fatbins(const ptx::FatbinIndex& index, std::string_view symbol, int architecture);
  Found from_text(std::string text, std::string_view assembler_options);

  std::map<const void*, ptx::FatbinIndex> indexes_;  // by their first fatbin's bytes
  std::map<std::pair<std::string_view, std::string>, std::shared_ptr<const CompiledModule>> modules_;
};

}  // namespace abreast::detail::cuda
