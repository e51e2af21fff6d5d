#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace abreast::detail {

/// An open shared library. Move-only.
class SharedLibrary {
 public:
  /// A bare name is searched for as the dynamic linker does. Throws DeviceError with the linker's reason.
  explicit SharedLibrary(const std::filesystem::path& path);

  /// Null where the library has no such symbol.
  void* find(const std::string& symbol) const;

 private:
  struct Close {
    void operator()(void* handle) const noexcept;
  };
  std::unique_ptr<void, Close> handle_;
};

}  // namespace abreast::detail
