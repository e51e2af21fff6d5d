#pragma once

#include <string_view>

namespace abreast::detail::recorder {

/// The GPU library that this process has loaded, such as "CuPy", or nothing. Of several, it is the one that
/// is least often imported for another purpose than launching kernels.
std::string_view loaded_gpu_library();

}  // namespace abreast::detail::recorder
