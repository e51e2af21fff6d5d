#pragma once

#include "abreast/task.hpp"
#include "c_api/caller.hpp"

namespace abreast::detail::c {

/// The kernel of another library's CUfunction.
LoadedKernel& foreign_kernel(Core& core, void* function);

Task submit_foreign(const Caller& caller, Core& core, const abreast_foreign_launch& launch,
                    const abreast_launch_options& options);

}  // namespace abreast::detail::c
