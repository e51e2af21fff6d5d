#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "program/kernel.hpp"

namespace abreast::detail {

inline constexpr std::string_view batching_is_off = "was loaded under ABREAST_BATCH=never";

struct Variable {
  VariableDescription description;
  void* address = nullptr;  // null where the driver does not show it
  std::size_t size = 0;
  const void* stand_in = nullptr;  // for that address, to order kernels by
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
  virtual DeviceKernel& load(std::size_t kernel, bool for_batching) = 0;
};

}  // namespace abreast::detail
