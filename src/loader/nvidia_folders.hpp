#pragma once

#include <filesystem>
#include <optional>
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

/// Adds a toolkit's or a wheel's folder, which holds lib/ or lib64/, to those searched. Thread-safe.
void add_nvidia_folder(std::filesystem::path folder);

/// The folders searched, in order. The dynamic linker's path follows, unless ABREAST_CUDA_ROOT is set.
std::vector<std::filesystem::path> nvidia_folders();

/// Finds lib<name>.so of the newest CUDA whose output the driver can load. `driver_version` is 13000 for
/// CUDA 13.0, and 0 where any will do.
std::optional<NvidiaLibrary> find_nvidia_library(std::string_view name, int driver_version);

/// The same, but throws a DeviceError that says how to install `wheel`.
NvidiaLibrary require_nvidia_library(std::string_view name, std::string_view wheel, int driver_version);

/// The folders of CUDA's and CCCL's headers that were installed with NVRTC. If CCCL is not among them, those
/// of another installation of the same CUDA follow. May be empty.
std::vector<std::filesystem::path> include_folders_for(const NvidiaLibrary& library);

/// A file's real path, size and time of change.
std::string file_identity(const std::filesystem::path& path);

}  // namespace abreast::detail
