#include <fmt/core.h>

#include "abreast/error.hpp"
#include "compile/compiler.hpp"
#include "doctor/doctor.hpp"
#include "loader/nvidia_folders.hpp"

namespace abreast::detail::doctor {
namespace {

Check check_headers(const NvidiaLibrary& nvrtc, int driver) {
  const std::vector<std::filesystem::path> folders = include_folders_for(nvrtc);
  const std::vector<std::string_view> missing = missing_headers(folders);
  if (missing.empty()) return {"headers", folders.front().string()};
  std::string names;
  for (const std::string_view name : missing) names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  return {"headers", names + " not found; on a GPU, kernels may include them", how_to_install(driver)};
}

// Each may be there and yet be broken, or nvJitLink too old for NVRTC's PTX.
Check check_compiling(int driver) {
  const Target target{75, driver};
  const DiskCache none("");
  try {
    const CompiledModule module = compile_module({"__global__ void k() {}"}, {}, target, none);
    const auto twin = compile_batched(module, module.kernels.at(0).symbol, target, none);
    if (const auto* refusal = std::get_if<Unbatchable>(&twin))
      return {"compiling", "works, but not for batches", "A kernel " + refusal->reason};
    return {"compiling", "works, also for batches"};
  } catch (const Error& error) {
    return {"compiling", "fails", fmt::format("{}\n{}", error.what(), how_to_install(driver))};
  }
}

}  // namespace

Checks check_libraries(int driver, bool has_gpu) {
  Checks checks{{"pip's extra", driver == 0 ? "cuda for driver 580 and later; cuda12 for drivers 550 to 575"
                                            : fmt::format("{} fits this driver", extra_for(driver))}};
  const auto look_for = [&](const char* subject, const char* name,
                            const char* use) -> std::optional<NvidiaLibrary> {
    try {
      NvidiaLibrary library = require_nvidia_library(name, driver);
      checks.push_back({subject, library.path.string()});
      return library;
    } catch (const DeviceError& error) {
      checks.push_back({subject, fmt::format("not found; on a GPU, {} needs it", use), error.what()});
      return std::nullopt;
    }
  };
  const auto nvrtc = look_for("NVRTC", "nvrtc", "compiling kernels");
  if (nvrtc) checks.push_back(check_headers(*nvrtc, driver));
  if (look_for("nvJitLink", "nvJitLink", "batching") && nvrtc) checks.push_back(check_compiling(driver));
  look_for("CUPTI", "cupti", "recording");
  look_for("cuBLAS", "cublas", "the covariance of many variables");
  // With no GPU, none of this holds anything up.
  if (!has_gpu) {
    for (Check& check : checks) check.fix.clear();
  }
  return checks;
}

}  // namespace abreast::detail::doctor
