#pragma once

#include <future>
#include <list>
#include <mutex>
#include <string>

#include "compile/disk_cache.hpp"
#include "cuda/cuda_kernel.hpp"
#include "cuda/transfers.hpp"

namespace abreast::detail::cuda {

/// The image of a fusion whose kernels have their code. Needs no GPU.
std::string compile_stages(const Fusion& fusion, Target target, const DiskCache& cache);

/// Makes and loads the kernels that are rewritten from others' PTX. Thread-safe.
class Rewriter {
 public:
  Rewriter(const Context& context, Transfers& transfers, const DiskCache& cache)
      : context_(context), transfers_(transfers), cache_(cache) {}

  /// Returns why it has none, or nothing. The kernel has its code and its variables, and the context is
  /// current.
  std::string add_twin(CudaKernel& kernel, std::span<const Variable> variables) const;
  /// The same with a twin that was compiled beforehand.
  std::string add_twin(CudaKernel& kernel, std::span<const Variable> variables,
                       std::variant<BatchedKernel, Unbatchable> compiled) const;
  /// Loads one that was compiled beforehand, on this thread, unless it is loaded.
  void add_fusion(const Fusion& fusion, const std::string& image);

  /// As Device::compile. Each is compiled once, and stays loaded.
  std::shared_future<void> compile(const Fusion& fusion);
  /// For one that has been compiled.
  CUfunction function_of(const Fusion& fusion);
  /// They read their stages' kernels, so a module calls this before it goes.
  static void wait_for_compilers() noexcept;

 private:
  struct Fused {
    Fusion fusion;
    OwnedModule module{};
    CUfunction function = nullptr;
    std::shared_future<void> compiled{};  // last, so that its thread ends first
  };

  void load(Fused& fused, const std::string& image) const;
  OwnedModule load_linked(const std::string& image, std::span<const CUdeviceptr> links) const;

  const Context& context_;
  Transfers& transfers_;
  const DiskCache& cache_;
  std::mutex mutex_;
  std::list<Fused> fused_;
};

}  // namespace abreast::detail::cuda
