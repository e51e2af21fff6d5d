#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "abreast/source.hpp"
#include "compile/batch_table.hpp"
#include "compile/disk_cache.hpp"
#include "program/fusion.hpp"
#include "program/signature.hpp"
#include "ptx/conduct.hpp"

namespace abreast::detail {

class OtherAssembler;

struct Target {
  int architecture = 0;                       // 90 for sm_90
  int driver_version = 0;                     // 13000 for a driver of CUDA 13.0
  const OtherAssembler* assembler = nullptr;  // in place of this process's nvJitLink and cache
};

struct CompiledModule {
  std::string ptx;
  std::string image;                      // for cuModuleLoadData
  std::vector<std::string> link_options;  // nvJitLink's spelling of how `image` was assembled
  std::vector<KernelDescription> kernels;
  std::vector<VariableDescription> variables;
};

/// A kernel's twin, which runs many launches as one.
struct BatchedKernel {
  std::string image;
  std::string symbol;
  BatchLayout layout;
  Fusability fusability;
};

struct Unbatchable {
  std::string reason;  // completes "not batched: it ...", as in "synchronises its whole grid"
};

/// A source file's bytes as UTF-8, with no byte-order mark and with Unix's line ends.
std::string source_text(std::string_view bytes);

/// Takes a `source_text`.
bool is_ptx(std::string_view text);

/// Compiles CUDA C++ or PTX, with the template kernels that `instantiations` name. Needs no GPU, and is
/// thread-safe. Throws CompileError, or DeviceError where a library that it needs is missing.
CompiledModule compile_module(const Source& source, std::span<const std::string> instantiations,
                              Target target, const DiskCache& cache);

/// For PTX that something else has assembled, with those options for ptxas. It has no image.
CompiledModule read_ptx(std::string text, std::string_view assembler_options);

/// The type of a module variable, as a pointer to it would give it. Unknown in PTX.
Element variable_type(const Source& source, const std::string& name, Target target, const DiskCache& cache);

/// Reads what the kernel touches from its PTX, and marks its parameters accordingly. Thread-safe.
void add_effects(const CompiledModule& module, KernelDescription& kernel);

/// Thread-safe.
ptx::Conduct conduct_of(const CompiledModule& module, std::string_view symbol);

/// Thread-safe. A twin may need more registers than its kernel, and so allow fewer threads in a block.
std::variant<BatchedKernel, Unbatchable> compile_batched(const CompiledModule& module,
                                                         std::string_view symbol, Target target,
                                                         const DiskCache& cache);

/// Its image, with the module of each stage. Throws CompileError, or DeviceError. Thread-safe.
std::string compile_fused(const Fusion& fusion, std::span<const CompiledModule* const> modules, Target target,
                          const DiskCache& cache);

}  // namespace abreast::detail
