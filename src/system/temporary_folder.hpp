#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace abreast::detail {

/// A new private folder in TMPDIR, which is removed with all that it holds. Failures throw DeviceError.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

  /// Makes the folders that `name` needs, and returns the file's whole path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;
  std::string read(const std::filesystem::path& name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace abreast::detail
