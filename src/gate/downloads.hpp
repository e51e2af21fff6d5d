#pragma once

#include "cuda/copy_kernel.hpp"
#include "gate/site.hpp"
#include "gate/studies.hpp"

namespace abreast::detail::gate {

/// Small downloads by a kernel. Behind other kernels that saves the 4 µs in which a copy engine takes over.
class Downloads {
 public:
  Downloads(Site& site, Studies& studies) : site_(site), studies_(studies) {}

  /// The kernel is made once this has been asked often. Only the issuing thread may ask.
  bool are_ready();

  /// Then any thread may call this. It returns when the bytes are in host memory. Nothing where it has done
  /// nothing.
  std::optional<CUresult> download(const Copy& copy, CUstream stream);

 private:
  Site& site_;
  Studies& studies_;
  std::uint64_t times_asked_ = 0;
  std::future<std::string> assembling_;
  std::optional<cuda::CopyKernel> kernel_;
};

}  // namespace abreast::detail::gate
