#pragma once

#include <span>

#include "compile/source_compiler.hpp"
#include "program/signature.hpp"
#include "ptx/module.hpp"

namespace abreast::detail {

/// From the PTX, with C++ types where the kernel's name is mangled.
Signature signature_of(const ptx::Function& kernel);

/// Asks the compiler for what names do not tell: the types of extern "C" kernels, those that depend on a
/// template's arguments, and the sizes of structs that are pointed to. Compiles nothing where all is known.
void complete_signatures(std::span<KernelDescription> kernels, const ptx::Module& module,
                         const SourceCompiler& compiler);

}  // namespace abreast::detail
