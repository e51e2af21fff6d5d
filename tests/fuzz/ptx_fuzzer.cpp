// Gives any bytes to the readers of fatbins and of PTX, and to the analyses. Only a CompileError may come
// out.

#include "abreast/error.hpp"
#include "ptx/effects.hpp"
#include "ptx/fatbin_index.hpp"
#include "ptx/meetings.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace ptx = abreast::detail::ptx;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    if (const auto fatbin = ptx::read_fatbin(bytes))
      ptx::FatbinIndex({*fatbin, *fatbin}).find("twice", {90, 90});
    const ptx::Module module(bytes);
    for (const ptx::Function& function : module.functions) {
      if (!function.is_kernel) continue;
      ptx::effects_of(module, ptx::reach_of(module, function));
      ptx::attendance_of(function);
    }
  } catch (const abreast::CompileError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
