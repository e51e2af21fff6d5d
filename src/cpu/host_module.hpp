#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "abreast/dim3.hpp"
#include "abreast/source.hpp"
#include "compile/disk_cache.hpp"
#include "cpu/module_abi.hpp"
#include "cpu/pace.hpp"
#include "loader/shared_library.hpp"
#include "program/signature.hpp"

namespace abreast::detail::cpu {

inline constexpr std::uint32_t max_shared_bytes = 227 * 1024;

struct HostLaunch {
  Dim3 grid;
  Dim3 block;
  std::uint32_t shared_bytes = 0;
  const std::byte* arguments = nullptr;  // packed by the kernel's Signature; of any alignment
};

struct HostKernel {
  KernelDescription description;
  std::uint32_t max_threads = 1024;  // from __launch_bounds__

  /// A kernel that polls counts as taking turns.
  Pace pace() const;

  /// Runs blocks [first, last), counted with x fastest, on the calling thread. Any number of threads may
  /// call it at once. Throws Error where the kernel traps, fails an assert or can never leave a barrier.
  void run(const HostLaunch& launch, std::uint64_t first, std::uint64_t last) const;

 private:
  friend class HostModule;
  std::shared_ptr<const SharedLibrary> library_;  // so that a copy may outlive its module
  const module_abi::KernelEntry* entry_ = nullptr;
  std::shared_ptr<std::atomic<bool>> waits_within_warps_ = std::make_shared<std::atomic<bool>>();
};

/// For a `static` in a function, or a variable template, one byte stands in: it serves only to order kernels.
struct HostVariable {
  VariableDescription description;
  void* address = nullptr;
  std::size_t size = 0;
  Element element{};
};

/// CUDA C++ source, built by the system's C++ compiler and loaded. Each has its own variables.
class HostModule {
 public:
  /// Throws CompileError, which names any CUDA feature that the CPU device lacks, or DeviceError where there
  /// is no compiler.
  HostModule(const Source& source, std::span<const std::string> instantiations, const DiskCache& cache);

  const std::vector<HostKernel>& kernels() const { return kernels_; }
  const std::vector<HostVariable>& variables() const { return variables_; }

 private:
  void add_kernel(const module_abi::KernelEntry& entry, std::span<const std::string> instantiations);

  std::shared_ptr<const SharedLibrary> plain_;
  std::shared_ptr<const SharedLibrary> in_step_;  // null where no kernel needs it
  std::vector<HostKernel> kernels_;
  std::vector<HostVariable> variables_;
};

}  // namespace abreast::detail::cpu
