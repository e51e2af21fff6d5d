#include "compile/disk_cache.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fcntl.h>
#include <algorithm>
#include <boost/crc.hpp>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

namespace abreast::detail {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

// Marks our files, so that eviction is harmless in a folder that holds others too.
constexpr std::string_view extension = ".abreast-kernel";

std::uint64_t checksum(std::string_view bytes) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> crc;  // CRC-64/XZ
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

std::string file_name(std::string_view key) { return fmt::format("{:016x}{}", checksum(key), extension); }

// An entry is this line, the key and the value. The line's length never varies.
std::string first_line(std::string_view key, std::string_view value) {
  return fmt::format("abreast 1 {:016x} {:016x} {:016x}\n", key.size(), value.size(), checksum(value));
}

// Entries are code that will be run, so one that another user could have written is not read.
std::optional<std::string> read_private(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) return std::nullopt;
  return bytes;
}

void write_atomically(const fs::path& path, std::string_view bytes) {
  std::string draft = path.string() + ".XXXXXX";
  const int descriptor = mkostemp(draft.data(), O_CLOEXEC);  // readable by its owner alone
  if (descriptor < 0) return;
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written <= 0) break;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  const bool whole = close(descriptor) == 0 && bytes.empty();
  if (!whole || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

void evict(const fs::path& folder, std::uintmax_t capacity) {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::uintmax_t total = 0;
  std::error_code gone;  // another process may be evicting too
  for (fs::directory_iterator file(folder, gone); file != fs::directory_iterator(); file.increment(gone)) {
    if (file->path().filename().string().find(extension) == std::string::npos) continue;
    const std::uintmax_t size = file->file_size(gone);
    if (gone) continue;
    entries.push_back({file->last_write_time(gone), size, file->path()});
    total += size;
  }
  if (total <= capacity) return;
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= capacity) break;
    fs::remove(entry.path, gone);
    total -= entry.size;
  }
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::uintmax_t capacity)
    : folder_(std::move(folder)), capacity_(capacity) {}

DiskCache DiskCache::from_environment() {
  if (const char* chosen = std::getenv("ABREAST_CACHE_DIR")) return DiskCache(chosen);
  if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches && *caches == '/') {
    return DiskCache(fs::path(caches) / "abreast");
  }
  const char* home = std::getenv("HOME");
  return DiskCache(home && *home ? fs::path(home) / ".cache" / "abreast" : fs::path());
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = folder_ / file_name(key);
  std::optional<std::string> bytes = read_private(path);
  const std::size_t value_start = first_line({}, {}).size() + key.size();
  if (!bytes || bytes->size() < value_start) return std::nullopt;

  const std::string_view entry = *bytes;
  const std::string line = first_line(key, entry.substr(value_start));
  if (!entry.starts_with(line) || entry.substr(line.size(), key.size()) != key) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  bytes->erase(0, value_start);
  return bytes;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
  write_atomically(folder_ / file_name(key), first_line(key, value).append(key).append(value));
  evict(folder_, capacity_);
}

}  // namespace abreast::detail
