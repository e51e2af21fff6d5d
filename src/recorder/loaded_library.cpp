#include "recorder/loaded_library.hpp"

#include <link.h>

#include <array>
#include <string>
#include <utility>

namespace abreast::detail::recorder {

// Numba is often there for the CPU alone, and its kernels' names show it anyway.
std::string_view loaded_gpu_library() {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> marks{{{"/pycuda/", "PyCUDA"},
                                                                                {"/cupy/", "CuPy"},
                                                                                {"/libtorch_cuda", "PyTorch"},
                                                                                {"/jaxlib/", "JAX"},
                                                                                {"/libjulia", "Julia"}}};
  std::string paths;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* all) {
        static_cast<std::string*>(all)->append(module->dlpi_name).push_back('\n');
        return 0;
      },
      &paths);
  for (const auto& [mark, name] : marks) {
    if (paths.find(mark) != std::string::npos) return name;
  }
  return "";
}

}  // namespace abreast::detail::recorder
