#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "abreast/dim3.hpp"
#include "abreast/source.hpp"
#include "compile/disk_cache.hpp"
#include "device/signature.hpp"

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

  /// Runs blocks [first, last), counted with x fastest, on the calling thread. Any number of threads may
  /// call it at once. Throws Error where the kernel traps, fails an assert or can never leave a barrier.
  void run(const HostLaunch& launch, std::uint64_t first, std::uint64_t last) const;
};

struct HostVariable {
  VariableDescription description;
  void* address = nullptr;
  std::size_t size = 0;
};

/// CUDA C++ source, built by the system's C++ compiler and loaded. Each has its own variables.
class HostModule {
 public:
  /// Throws CompileError, which names any CUDA feature that the CPU device lacks, or DeviceError where there
  /// is no compiler.
  HostModule(const Source& source, std::span<const std::string> instantiations, const DiskCache& cache);

  const std::vector<HostKernel>& kernels() const;
  const std::vector<HostVariable>& variables() const;
};

}  // namespace abreast::detail::cpu
