#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace abreast::detail {

/// One of NVIDIA's libraries, found but not yet opened.
struct NvidiaLibrary {
  std::filesystem::path path;
  int major_version = 0;
  std::string identity;  // differs between any two builds that a cache could confuse
};

/// Adds a toolkit, or the `nvidia` folder that pip fills, to the folders searched. Thread-safe.
void add_nvidia_folder(std::filesystem::path folder);

/// The folders searched, in order. The dynamic linker's path follows, unless ABREAST_CUDA_ROOT is set.
std::vector<std::filesystem::path> nvidia_folders();

/// Finds lib<name>.so of the newest CUDA whose output the driver can load. `driver_version` is 13000 for
/// CUDA 13.0, and 0 where any will do.
std::optional<NvidiaLibrary> find_nvidia_library(std::string_view name, int driver_version);

/// The same, but throws a DeviceError that says how to install it.
NvidiaLibrary require_nvidia_library(std::string_view name, int driver_version);

/// A library of which a process should have one copy: that which is loaded, else the first in the folders.
std::optional<std::filesystem::path> find_shared_with_others(const std::string& file);

/// The package's extra whose libraries this driver can use.
std::string_view extra_for(int driver_version);

/// Whole sentences on getting all of NVIDIA's libraries and headers, for this driver.
std::string how_to_install(int driver_version);

/// The folders of CUDA's and CCCL's headers that were installed with NVRTC. While some are missing, those
/// of other installations of the same CUDA follow. May be empty.
std::vector<std::filesystem::path> include_folders_for(const NvidiaLibrary& library);

/// One header for each of NVIDIA's packages of headers that these folders lack.
std::vector<std::string_view> missing_headers(std::span<const std::filesystem::path> folders);

/// A file's real path, size and time of change.
std::string file_identity(const std::filesystem::path& path);

}  // namespace abreast::detail
