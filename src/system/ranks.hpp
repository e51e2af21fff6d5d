#pragma once

// What MPI's launchers, srun and torchrun say of this process.

#include <optional>
#include <string>

namespace abreast::detail {

std::optional<int> launched_rank();

/// Its place among the ranks on its node; 0 where there is no launcher.
int local_rank();

/// Whether other ranks were started with it.
bool has_other_ranks();

/// What tells its job from others. Empty where the launcher does not say.
std::string job_name();

}  // namespace abreast::detail
