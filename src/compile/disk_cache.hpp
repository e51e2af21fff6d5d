#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace abreast::detail {

/// Compiled kernels, kept between runs. Safe to share between threads and processes. It never throws: an
/// entry that is missing, cut off or corrupt is a miss, and a folder that cannot be written stores nothing.
class DiskCache {
 public:
  static constexpr std::uintmax_t default_capacity = std::uintmax_t{512} << 20;

  /// An empty path gives a cache that keeps nothing. Past `capacity` bytes, the entries unused for longest
  /// go.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t capacity = default_capacity);

  /// In ABREAST_CACHE_DIR, else $XDG_CACHE_HOME/abreast, else ~/.cache/abreast.
  static DiskCache from_environment();

  /// `key` is everything that the value depends on. It is stored and compared whole.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path folder_;
  std::uintmax_t capacity_;
};

}  // namespace abreast::detail
