#pragma once

#include <span>
#include <string>

#include "abreast/source.hpp"
#include "compile/disk_cache.hpp"

namespace abreast::detail::cpu {

/// The bytes of shared objects that export module_abi::Exports, one for each text of a Translation.
struct SharedObjects {
  std::string plain;
  std::string in_step;
};

/// Throws as HostModule's constructor does.
SharedObjects build_shared_objects(const Source& source, std::span<const std::string> instantiations,
                                   const DiskCache& cache);

}  // namespace abreast::detail::cpu
