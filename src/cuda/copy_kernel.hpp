#pragma once

#include "cuda/cuda_kernel.hpp"
#include "program/step.hpp"

namespace abreast::detail::cuda {

/// Copies with the SMs. A copy engine takes its work in turn, whatever the priority, so this is how a small
/// urgent copy passes a large one.
class CopyKernel {
 public:
  static constexpr std::size_t max_bytes = std::size_t{1} << 20;

  /// Loads it at once, since loading waits for the GPU. A driver that cannot compile PTX leaves it unusable.
  explicit CopyKernel(const Context& context, const std::string& image = std::string(ptx()));
  static std::string_view ptx();

  bool can_do(const Copy& copy) const { return function_ != nullptr && copy.bytes <= max_bytes; }
  void launch(Copy copy, CUstream stream) const;

 private:
  const Context& context_;
  OwnedModule module_;
  CUfunction function_ = nullptr;
};

}  // namespace abreast::detail::cuda
