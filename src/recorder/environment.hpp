#pragma once

#include <cstdlib>
#include <optional>

namespace abreast::detail::recorder {

/// How `abreast profile` tells the injected library where to write, and which CUPTI to use.
inline constexpr const char* folder_variable = "ABREAST_RECORD_TO";
inline constexpr const char* cupti_variable = "ABREAST_RECORD_WITH";

/// This process's, as MPI's launchers or torchrun state it.
inline std::optional<int> launched_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK"}) {
    if (const char* value = std::getenv(name); value != nullptr && *value >= '0' && *value <= '9')
      return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  // A batch script has a SLURM_PROCID too, but only srun's tasks are in a step.
  const char* task = std::getenv("SLURM_STEP_ID") != nullptr ? std::getenv("SLURM_PROCID") : nullptr;
  return task != nullptr ? std::optional(static_cast<int>(std::strtol(task, nullptr, 10))) : std::nullopt;
}

}  // namespace abreast::detail::recorder
