#include "trace/byte_source.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <cerrno>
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
  chunk_.resize(chunk_bytes);
  const int got = gzread(file_.get(), chunk_.data(), chunk_bytes);
  if (got <= 0) return false;
  bytes_read_ += static_cast<std::uint64_t>(got);
  check_limits();
  progress_(file_bytes_ == 0 ? 0
                             : static_cast<double>(gzoffset(file_.get())) / static_cast<double>(file_bytes_));
  decoder_.append({chunk_.data(), static_cast<std::size_t>(got)}, buffer);
  return true;
}

}  // namespace abreast::detail::trace
