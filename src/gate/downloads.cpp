#include "gate/downloads.hpp"

namespace abreast::detail::gate {

bool Downloads::are_ready() try {
  if (++times_asked_ == costs::downloads_to_make_a_kernel)
    assembling_ = studies_.assemble(std::string(cuda::CopyKernel::ptx()), cuda::target_of(site_.context));
  if (is_ready(assembling_) && site_.is_calm({costs::patience_in_a_hurry})) {
    if (const std::string image = assembling_.get(); !image.empty()) kernel_.emplace(site_.context, image);
  }
  return kernel_ && kernel_->can_do({});
} catch (const std::exception&) {
  return false;
}

std::optional<CUresult> Downloads::download(const Copy& copy, CUstream stream) {
  Buffer staged;
  try {
    staged = site_.pinned.allocate(copy.bytes);
    kernel_->launch({staged.get(), copy.from, copy.bytes}, stream);
  } catch (const Error&) {
    return std::nullopt;
  }
  const CUresult status = site_.context.driver.cuStreamSynchronize(stream);
  if (status == CUDA_SUCCESS) std::memcpy(copy.to, staged.get(), copy.bytes);
  return status;
}

}  // namespace abreast::detail::gate
