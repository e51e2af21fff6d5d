#include "loader/nvidia_folders.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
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

std::optional<fs::path> ask_dynamic_linker(const std::string& file) {
  // It stays loaded, since whoever asks is likely to open it next.
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle) return std::nullopt;
  link_map* entry = nullptr;
  std::optional<fs::path> path;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0) path = entry->l_name;
  dlclose(handle);
  return path;
}

std::optional<fs::path> find_file_in(const fs::path& folder, const std::string& file) {
  for (const fs::path& path : {folder / "lib64" / file, folder / "lib" / file,
                               folder / "extras/CUPTI/lib64" / file, folder / file}) {
    if (is_there(path)) return path;
  }
  return std::nullopt;
}

std::optional<fs::path> find_file(const std::string& file) {
  for (const fs::path& folder : nvidia_folders()) {
    if (auto path = find_file_in(folder, file)) return path;
  }
  return setting("ABREAST_CUDA_ROOT") ? std::nullopt : ask_dynamic_linker(file);
}

bool has_cccl(const fs::path& folder) { return is_there(folder / "cub/version.cuh"); }

std::vector<fs::path> include_folders_beside(const fs::path& library) {
  std::error_code gone;
  const fs::path root = fs::weakly_canonical(library, gone).parent_path().parent_path();
  const fs::path above = root.parent_path();
  std::vector<fs::path> folders;
  // A toolkit or CUDA 13's wheels; CUDA 12's wheels, which have a folder each; Debian's lib/<triplet>/.
  for (const fs::path& folder : {root / "include", root / "include/cccl", above / "cuda_runtime/include",
                                 above / "cuda_cccl/include", above / "include", above / "include/cccl"}) {
    if (is_there(folder / "cuda_fp16.h") || has_cccl(folder)) folders.push_back(folder);
    if (!folders.empty() && folder == root / "include/cccl") break;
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

NvidiaLibrary require_nvidia_library(std::string_view name, std::string_view wheel, int driver_version) {
  if (auto library = find_nvidia_library(name, driver_version)) return *std::move(library);
  const int major = newest_major(driver_version);
  if (major < 12) {
    throw DeviceError(
        fmt::format("The NVIDIA driver supports CUDA {}.{}, but abreast needs CUDA 12 or "
                    "later. Install driver 525 or newer.",
                    major, driver_version % 1000 / 10));
  }
  std::string searched;
  for (const fs::path& folder : nvidia_folders())
    searched += (searched.empty() ? "" : ", ") + folder.string();
  throw DeviceError(fmt::format(
      "lib{0}.so.{1} was not found in {2}{3}. Install a CUDA {1} toolkit, or run\n"
      "  python3 -m pip install {4}{5}\n"
      "and set ABREAST_CUDA_ROOT to the folder that holds its lib/.",
      name, major, searched,
      setting("ABREAST_CUDA_ROOT") ? ", which ABREAST_CUDA_ROOT names" : " or on the dynamic linker's path",
      wheel, major == 12 ? "-cu12" : "~=13.0"));
}

// PyTorch's wheels bring NVRTC without CCCL, which cooperative groups need too.
std::vector<fs::path> include_folders_for(const NvidiaLibrary& library) {
  std::vector<fs::path> folders = include_folders_beside(library.path);
  const std::string file = fmt::format("libnvrtc.so.{}", library.major_version);
  for (const fs::path& root : nvidia_folders()) {
    if (std::ranges::any_of(folders, has_cccl)) break;
    const std::optional<fs::path> other = find_file_in(root, file);
    if (!other) continue;
    for (fs::path& folder : include_folders_beside(*other)) {
      if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(std::move(folder));
    }
  }
  return folders;
}

std::string file_identity(const fs::path& path) {
  std::error_code missing;
  return fmt::format("{} {} {}", fs::weakly_canonical(path, missing).string(), fs::file_size(path, missing),
                     fs::last_write_time(path, missing).time_since_epoch().count());
}

}  // namespace abreast::detail
