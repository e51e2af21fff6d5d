#include "cuda/copy_kernel.hpp"

#include <array>

#include "generated/copy_ptx.hpp"

namespace abreast::detail::cuda {

std::string_view CopyKernel::ptx() { return copy_ptx; }

CopyKernel::CopyKernel(const Context& context, const std::string& image) : context_(context) {
  const Context::Current current(context);
  CUmodule module = nullptr;
  if (context.driver.cuModuleLoadData(&module, image.c_str()) != CUDA_SUCCESS) return;
  module_ = {module, {&context}};
  context.check(context.driver.cuModuleGetFunction(&function_, module, "abreast_copy"),
                "finding the copying kernel");
  context.check(context.driver.cuFuncLoad(function_), "loading the copying kernel");
}

void CopyKernel::launch(Copy copy, CUstream stream) const {
  constexpr unsigned threads = 256;
  constexpr std::size_t bytes_a_block = std::size_t{16} * threads;
  const auto blocks = static_cast<unsigned>((copy.bytes + bytes_a_block - 1) / bytes_a_block);
  std::array<void*, 3> parameters{static_cast<void*>(&copy.to), static_cast<void*>(&copy.from), &copy.bytes};
  context_.check(context_.driver.cuLaunchKernel(function_, blocks, 1, 1, threads, 1, 1, 0, stream,
                                                parameters.data(), nullptr),
                 "copying");
}

}  // namespace abreast::detail::cuda
