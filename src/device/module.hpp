#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "abreast/dim3.hpp"
#include "device/signature.hpp"

namespace abreast::detail {

inline constexpr std::string_view batching_is_off = "was loaded under ABREAST_BATCH=never";

/// A kernel that is ready to launch. Each device derives its own.
struct DeviceKernel {
  KernelDescription description;
  std::uint32_t max_threads = 0;
  std::uint32_t max_shared_bytes = 0;  // dynamic
  Dim3 cluster;                        // the grid is a multiple of it

  std::uint32_t batch_capacity = 0;  // 0 where it cannot be batched
  std::uint32_t batch_max_threads = 0;
  std::string unbatchable;  // completes "not batched: it ..."

  virtual ~DeviceKernel() = default;

  /// The most blocks that can run at once, which is all that a cooperative launch may have.
  virtual std::uint64_t resident_blocks(Dim3 block, std::uint32_t shared_bytes) const = 0;
};

struct Variable {
  VariableDescription description;
  void* address = nullptr;  // null where the driver does not show it
  std::size_t size = 0;
};

/// Kernels that were compiled together, and their variables.
class Module {
 public:
  virtual ~Module() = default;

  virtual std::span<const KernelDescription> kernels() const = 0;
  virtual std::span<const Variable> variables() const = 0;

  /// A variable's type, as a pointer to it would give it. It may run the compiler.
  virtual Element type_of(const std::string& /*name*/) const { return {}; }

  /// For a module that was loaded elsewhere, whose variables cannot be listed.
  virtual std::optional<Variable> look_up(const std::string& /*symbol*/) const { return std::nullopt; }

  /// Makes a kernel ready, with its batched twin if asked. Called once for each; the module owns the result.
  virtual const DeviceKernel& load(std::size_t kernel, bool for_batching) = 0;
};

}  // namespace abreast::detail
