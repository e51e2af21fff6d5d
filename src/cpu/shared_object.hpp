#pragma once

#include <span>
#include <string>

#include "abreast/source.hpp"
#include "compile/disk_cache.hpp"

namespace abreast::detail::cpu {

/// The bytes of a shared object that exports module_abi::Exports. Throws as HostModule's constructor does.
std::string build_shared_object(const Source& source, std::span<const std::string> instantiations,
                                const DiskCache& cache);

}  // namespace abreast::detail::cpu
