// Gives any bytes to the PTX reader and the analysis of effects. Only a CompileError may come out.

#include "abreast/error.hpp"
#include "ptx/effects.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace ptx = abreast::detail::ptx;
  try {
    const ptx::Module module({reinterpret_cast<const char*>(data), size});
    for (const ptx::Function& function : module.functions) {
      if (function.is_kernel) ptx::effects_of(module, ptx::reach_of(module, function));
    }
  } catch (const abreast::CompileError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
