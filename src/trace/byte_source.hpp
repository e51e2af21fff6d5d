#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "system/text_decoder.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming)

namespace abreast::detail::trace {

/// Called with the part that has been read, from 0 to 1. It may throw, to stop the reading.
using Progress = std::function<void(double)>;

/// A file's bytes a chunk at a time: unzipped, without a byte-order mark, and in UTF-8 if they were in
/// UTF-16.
class ByteSource {
 public:
  static constexpr std::uint64_t max_bytes = std::uint64_t{8} << 30;

  /// Throws TraceError, as does `append_to` past a limit.
  ByteSource(const std::filesystem::path& path, Progress progress);

  /// False at the end, or where the compressed data breaks off.
  bool append_to(std::string& buffer);

  /// Whether another reader can open the same bytes by the path.
  bool is_plain_file() const;

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  void check_limits() const;

  std::unique_ptr<gzFile_s, Close> file_;
  Progress progress_;
  std::uint64_t file_bytes_ = 0;  // 0 for a pipe
  std::uint64_t bytes_read_ = 0;
  TextDecoder decoder_;
  std::string chunk_;
};

}  // namespace abreast::detail::trace
