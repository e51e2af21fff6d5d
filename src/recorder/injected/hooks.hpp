#pragma once

namespace abreast::detail::recorder {

/// Makes the other modules that are loaded now call `replacement` for a shared library's function. Unlike
/// LD_PRELOAD, this touches only a process that uses CUDA.
void replace_function(const char* name, void* replacement);

}  // namespace abreast::detail::recorder
