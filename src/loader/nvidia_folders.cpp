#include "loader/nvidia_folders.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

#include "abreast/error.hpp"

namespace abreast::detail {
namespace {

namespace fs = std::filesystem;

struct Registry {
  std::mutex mutex;
  std::vector<fs::path> added;
  // A library that is upgraded while we run stays loaded as it was, so it keeps its first identity.
  std::map<fs::path, std::string> identities;
};

Registry& registry() {
  static auto* const never_destroyed = new Registry;  // a thread may still be compiling at exit
  return *never_destroyed;
}

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? value : nullptr;
}

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::optional<fs::path> ask_dynamic_linker(const std::string& file, int flags = 0) {
  // It stays loaded, since whoever asks is likely to open it next.
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE | flags);
  if (!handle) return std::nullopt;
  link_map* entry = nullptr;
  std::optional<fs::path> path;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0) path = entry->l_name;
  dlclose(handle);
  return path;
}

// In pip's `nvidia` folder, CUDA 13's wheels share cu13, and CUDA 12's have a folder each.
std::optional<fs::path> find_file_in(const fs::path& folder, const std::string& file) {
  for (const char* place : {"lib64", "lib", "extras/CUPTI/lib64", "", "cu13/lib", "cuda_nvrtc/lib",
                            "nvjitlink/lib", "cuda_cupti/lib", "cublas/lib", "nccl/lib"}) {
    if (fs::path path = folder / place / file; is_there(path)) return path;
  }
  return std::nullopt;
}

std::optional<fs::path> find_file(const std::string& file) {
  for (const fs::path& folder : nvidia_folders()) {
    if (auto path = find_file_in(folder, file)) return path;
  }
  return setting("ABREAST_CUDA_ROOT") ? std::nullopt : ask_dynamic_linker(file);
}

// One from each package: the runtime's, the compiler's and CCCL.
constexpr std::array telling_headers{"cuda_fp16.h", "crt/mma.h", "cub/version.cuh"};

using Folders = std::vector<fs::path>;

void add_those_with_headers(Folders& folders, const Folders& candidates) {
  for (const fs::path& folder : candidates) {
    const bool has_any = missing_headers({&folder, 1}).size() < telling_headers.size();
    if (has_any && std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
  }
}

Folders wheels_include_folders(const fs::path& nvidia, int major) {
  if (major == 13) return {nvidia / "cu13/include", nvidia / "cu13/include/cccl"};
  return {nvidia / "cuda_runtime/include", nvidia / "cuda_nvcc/include", nvidia / "cuda_cccl/include"};
}

Folders include_folders_beside(const fs::path& library, int major) {
  std::error_code gone;
  const fs::path root = fs::weakly_canonical(library, gone).parent_path().parent_path();
  const fs::path above = root.parent_path();
  Folders folders;
  // A toolkit; wheels; Debian's lib/<triplet>/.
  for (const Folders& layout :
       {Folders{root / "include", root / "include/cccl"}, wheels_include_folders(above, major),
        Folders{above / "include", above / "include/cccl"}}) {
    if (folders.empty()) add_those_with_headers(folders, layout);
  }
  return folders;
}

int newest_major(int driver_version) {
  return driver_version == 0 ? 13 : std::min(driver_version / 1000, 13);
}

}  // namespace

void add_nvidia_folder(fs::path folder) {
  const std::scoped_lock lock(registry().mutex);
  std::vector<fs::path>& added = registry().added;
  if (std::ranges::find(added, folder) == added.end()) added.push_back(std::move(folder));
}

std::vector<fs::path> nvidia_folders() {
  if (const char* only = setting("ABREAST_CUDA_ROOT")) return {only};
  const std::scoped_lock lock(registry().mutex);
  std::vector<fs::path> folders = registry().added;
  for (const char* folder :
       {ABREAST_BUILD_CUDA_ROOT, setting("CUDA_HOME"), setting("CUDA_PATH"), "/usr/local/cuda"}) {
    if (folder && *folder && std::ranges::find(folders, folder) == folders.end())
      folders.emplace_back(folder);
  }
  return folders;
}

std::optional<NvidiaLibrary> find_nvidia_library(std::string_view name, int driver_version) {
  for (int major = newest_major(driver_version); major >= 12; --major) {
    const std::optional<fs::path> found = find_file(fmt::format("lib{}.so.{}", name, major));
    if (!found) continue;
    std::error_code gone;
    const fs::path path = fs::canonical(*found, gone);
    if (gone) continue;
    const std::scoped_lock lock(registry().mutex);
    return NvidiaLibrary{path, major,
                         registry().identities.try_emplace(path, file_identity(path)).first->second};
  }
  return std::nullopt;
}

std::optional<fs::path> find_shared_with_others(const std::string& file) {
  const std::optional<fs::path> loaded = ask_dynamic_linker(file, RTLD_NOLOAD);
  return loaded ? loaded : find_file(file);
}

NvidiaLibrary require_nvidia_library(std::string_view name, int driver_version) {
  if (auto library = find_nvidia_library(name, driver_version)) return *std::move(library);
  const int major = newest_major(driver_version);
  if (major < 12) {
    throw DeviceError(
        fmt::format("The NVIDIA driver supports CUDA {}.{}, and 12.4 is the oldest that works. Install "
                    "driver 550 or later.",
                    major, driver_version % 1000 / 10));
  }
  std::string searched;
  for (const fs::path& folder : nvidia_folders())
    searched += (searched.empty() ? "" : ", ") + folder.string();
  const auto too_new = major == 12 ? find_file(fmt::format("lib{}.so.13", name)) : std::nullopt;
  throw DeviceError(fmt::format(
      "lib{}.so.{} was not found in {}{}. {}{}", name, major, searched,
      setting("ABREAST_CUDA_ROOT") ? ", which ABREAST_CUDA_ROOT names" : " or on the dynamic linker's path",
      too_new ? too_new->string() + " is CUDA 13's, which needs driver 580 and a GPU from sm_75 on. " : "",
      how_to_install(driver_version)));
}

std::string_view extra_for(int driver_version) {
  return newest_major(driver_version) < 13 ? "cuda12" : "cuda";
}

std::string how_to_install(int driver_version) {
  return fmt::format(
      "Run pip install \".[{}]\" in abreast's checkout{}, or install a CUDA {} toolkit. Outside Python, set "
      "ABREAST_CUDA_ROOT to that toolkit, or to the `nvidia` folder that pip fills.",
      extra_for(driver_version), driver_version == 0 ? " (\".[cuda12]\" for drivers 550 to 575)" : "",
      newest_major(driver_version));
}

// PyTorch's wheels bring NVRTC with only the runtime's headers, and may lie in another site-packages.
std::vector<fs::path> include_folders_for(const NvidiaLibrary& library) {
  const int major = library.major_version;
  Folders folders = include_folders_beside(library.path, major);
  for (const fs::path& root : nvidia_folders()) {
    if (missing_headers(folders).empty()) break;
    std::error_code gone;
    add_those_with_headers(folders, wheels_include_folders(fs::weakly_canonical(root, gone), major));
    if (const auto other = find_file_in(root, fmt::format("libnvrtc.so.{}", major)))
      add_those_with_headers(folders, include_folders_beside(*other, major));
  }
  return folders;
}

std::vector<std::string_view> missing_headers(std::span<const fs::path> folders) {
  std::vector<std::string_view> missing;
  for (const char* header : telling_headers) {
    if (std::ranges::none_of(folders, [&](const fs::path& folder) { return is_there(folder / header); }))
      missing.emplace_back(header);
  }
  return missing;
}

std::string file_identity(const fs::path& path) {
  std::error_code missing;
  return fmt::format("{} {} {}", fs::weakly_canonical(path, missing).string(), fs::file_size(path, missing),
                     fs::last_write_time(path, missing).time_since_epoch().count());
}

}  // namespace abreast::detail
