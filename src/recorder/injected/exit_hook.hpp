#pragma once

namespace abreast::detail::recorder {

/// Makes the other modules that are loaded now call `replacement` for _exit, which runs no atexit handler and
/// is how Python's forked workers end. Unlike LD_PRELOAD, this touches only a process that uses CUDA.
void replace_exit(void (*replacement)(int));

}  // namespace abreast::detail::recorder
