#include "system/ranks.hpp"

#include <charconv>
#include <initializer_list>

#include "system/programs.hpp"

namespace abreast::detail {
namespace {

std::optional<int> first_stated(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const std::string text = environment_variable(name);
    int number = -1;
    std::from_chars(text.data(), text.data() + text.size(), number);
    // A batch script has Slurm's numbers too, but only srun's tasks are in a step.
    if (number >= 0 &&
        !(std::string_view(name).starts_with("SLURM") && environment_variable("SLURM_STEP_ID").empty()))
      return number;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> launched_rank() {
  return first_stated({"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK", "SLURM_PROCID"});
}

int local_rank() {
  return first_stated({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK",
                       "PALS_LOCAL_RANKID", "LOCAL_RANK", "SLURM_LOCALID"})
      .value_or(0);
}

std::string job_name() {
  const std::string step = environment_variable("SLURM_STEP_ID");
  return environment_variable("PMIX_NAMESPACE") + environment_variable("PMI_KVSNAME") +
         (step.empty() ? "" : environment_variable("SLURM_JOB_ID") + "." + step);
}

bool has_other_ranks() {
  return launched_rank() > 0 ||
         first_stated({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) > 1;
}

}  // namespace abreast::detail
