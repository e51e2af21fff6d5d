#pragma once

#include "cpu/module_abi.hpp"

namespace abreast::detail::cpu {

/// What a running kernel may ask of its host. Failures are thrown as KernelFailure.
module_abi::HostCalls host_calls();

}  // namespace abreast::detail::cpu
