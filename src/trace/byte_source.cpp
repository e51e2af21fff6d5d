#include "trace/byte_source.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <cerrno>
#include <iterator>
#include <system_error>

#include "abreast/error.hpp"

namespace abreast::detail::trace {
namespace {

constexpr unsigned chunk_bytes = 1 << 18;
// Real traces shrink by 10 to 30 times.
constexpr std::uint64_t max_ratio = 200;
constexpr std::uint64_t any_ratio_below = std::uint64_t{128} << 20;

}  // namespace

void ByteSource::Close::operator()(gzFile_s* file) const { gzclose(file); }

ByteSource::ByteSource(const std::filesystem::path& path, Progress progress)
    : file_(gzopen(path.c_str(), "rbe")), progress_(std::move(progress)) {
  if (!file_)
    throw TraceError(
        fmt::format("cannot be opened: {}. Check the path.", std::generic_category().message(errno)));
  gzbuffer(file_.get(), chunk_bytes / 2);
  std::error_code no_size;
  const std::uintmax_t size = std::filesystem::file_size(path, no_size);
  file_bytes_ = no_size ? 0 : size;
  check_limits();
}

void ByteSource::check_limits() const {
  if (std::max(file_bytes_, bytes_read_) > max_bytes) {
    throw TraceError(
        fmt::format("holds over {} GiB, which is the limit. Record a few steps only.", max_bytes >> 30));
  }
  const auto packed = static_cast<std::uint64_t>(gzoffset(file_.get()));
  if (bytes_read_ > any_ratio_below && bytes_read_ / max_ratio > packed) {
    throw TraceError(fmt::format(
        "unzips to over {} times its size, which no trace does. If it is one, unzip it first.", max_ratio));
  }
}

bool ByteSource::is_plain_file() const { return file_bytes_ != 0 && gzdirect(file_.get()) != 0; }

bool ByteSource::append_to(std::string& buffer) {
  const std::size_t kept = chunk_.size();
  chunk_.resize(kept + chunk_bytes);
  const int got = gzread(file_.get(), &chunk_[kept], chunk_bytes);
  if (got <= 0) return chunk_.clear(), false;
  chunk_.resize(kept + static_cast<std::size_t>(got));
  if (bytes_read_ == 0) take_mark();
  bytes_read_ += static_cast<std::uint64_t>(got);
  check_limits();
  progress_(file_bytes_ == 0 ? 0
                             : static_cast<double>(gzoffset(file_.get())) / static_cast<double>(file_bytes_));

  if (encoding_ == Encoding::utf8) {
    buffer += chunk_;
    chunk_.clear();
  } else {
    append_utf16(buffer);
  }
  return true;
}

void ByteSource::take_mark() {
  if (chunk_.starts_with("\xEF\xBB\xBF")) return static_cast<void>(chunk_.erase(0, 3));
  if (chunk_.starts_with("\xFF\xFE")) encoding_ = Encoding::utf16_little;
  if (chunk_.starts_with("\xFE\xFF")) encoding_ = Encoding::utf16_big;
  if (encoding_ != Encoding::utf8) chunk_.erase(0, 2);
}

// Such a file is JSON, where anything but ASCII is inside a string, and an escape takes a UTF-16 unit as it
// is.
void ByteSource::append_utf16(std::string& buffer) {
  const std::size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
  std::size_t at = 0;
  for (; at + 1 < chunk_.size(); at += 2) {
    const unsigned unit = 256U * static_cast<unsigned char>(chunk_[at + high]) +
                          static_cast<unsigned char>(chunk_[at + 1 - high]);
    unit < 0x80 ? buffer.push_back(static_cast<char>(unit))
                : static_cast<void>(fmt::format_to(std::back_inserter(buffer), "\\u{:04x}", unit));
  }
  chunk_.erase(0, at);
}

}  // namespace abreast::detail::trace
