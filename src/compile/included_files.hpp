#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>

#include "abreast/source.hpp"
#include "compile/options.hpp"

namespace abreast::detail {

/// The user's files that a compile may read. Every #include counts, in every folder, whatever #if surrounds
/// it.
struct IncludedFiles {
  std::map<std::filesystem::path, std::string> texts;
  std::set<std::string> quoted_names;  // those of `#include "name"` that found a file
  bool complete = true;                // false where the result may depend on more, and must not be cached

  friend bool operator==(const IncludedFiles&, const IncludedFiles&) = default;
};

/// The headers in `cuda_folders` are not read: they change only with their version.
IncludedFiles find_included_files(const Source& source, const Options& options,
                                  std::span<const std::filesystem::path> cuda_folders);

}  // namespace abreast::detail
