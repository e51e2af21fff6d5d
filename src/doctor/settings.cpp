#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "doctor/doctor.hpp"
#include "system/programs.hpp"
#include "trace/names.hpp"

namespace abreast::detail::doctor {
namespace {

long number_in(const std::string& value) { return std::strtol(value.c_str(), nullptr, 10); }
bool is_on(const std::string& value) { return number_in(value) != 0; }

struct Harm {
  const char* variable;
  bool (*is_done_by)(const std::string& value);
  const char* effect;
};

constexpr std::array harms{
    Harm{"CUDA_LAUNCH_BLOCKING", is_on, "every launch waits for its kernel"},
    Harm{"CUDA_DEVICE_MAX_CONNECTIONS",
         [](const std::string& value) { return number_in(value) >= 1 && number_in(value) < 8; },
         "streams share fewer hardware queues than the usual 8, and wait behind each other"},
    Harm{"CUDA_VISIBLE_DEVICES",
         [](const std::string& value) { return value.empty() || value.starts_with('-'); },
         "every GPU is hidden"},
    Harm{"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
         [](const std::string& value) { return number_in(value) > 0 && number_in(value) < 100; },
         "under MPS, a process gets only that part of the SMs"},
    Harm{"CUDA_FORCE_PTX_JIT", is_on, "every kernel is compiled again when it loads"},
    Harm{"CUDA_CACHE_DISABLE", is_on, "the driver compiles PTX again in every run"},
    Harm{"CUDA_INJECTION64_PATH", [](const std::string& value) { return !value.empty(); },
         "a profiler is loaded into every CUDA program, and `abreast profile` cannot record"},
    Harm{"PYTORCH_NO_CUDA_MEMORY_CACHING", is_on, "PyTorch waits for the GPU whenever it frees a tensor"},
    Harm{"ABREAST_SERIAL", is_on, "abreast runs each task alone"},
    Harm{"ABREAST_BATCH", [](const std::string& value) { return value == "never"; },
         "abreast launches each tiny kernel by itself"},
};

}  // namespace

Checks check_settings() {
  Checks checks;
  for (const Harm& harm : harms) {
    const char* value = std::getenv(harm.variable);
    if (value != nullptr && harm.is_done_by(value))
      checks.push_back({harm.variable, fmt::format("is \"{}\", so {}", trace::printable(value), harm.effect),
                        "Unset it."});
  }
  if (checks.empty()) checks.push_back({"environment", "nothing in the way"});
  if (environment_variable("ABREAST_DEVICE") == "cpu")
    checks.push_back({"ABREAST_DEVICE", "is \"cpu\", so programs use the CPU device by default"});
  checks.push_back({"kernel loading", environment_variable("CUDA_MODULE_LOADING") == "EAGER"
                                          ? "at the start, so no first launch waits"
                                          : "at each kernel's first launch, which may wait; "
                                            "CUDA_MODULE_LOADING=EAGER loads them at the start"});
  return checks;
}

}  // namespace abreast::detail::doctor
