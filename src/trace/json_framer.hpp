#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "trace/byte_source.hpp"

namespace abreast::detail::trace {

/// Finds where each JSON value ends, so that a file is parsed an event at a time: memory stays small, and a
/// broken event or a cut-off end loses nothing else.
class JsonFramer {
 public:
  static constexpr std::size_t max_depth = 64;
  static constexpr std::size_t max_value_bytes = std::size_t{16} << 20;
  /// This many bytes past a value may be read.
  static constexpr std::size_t padding = 64;

  JsonFramer(ByteSource& source, std::string first_bytes)
      : source_(source), buffer_(std::move(first_bytes)) {}

  /// The next character that is not white space, or 0 at the end.
  char peek();
  bool take(char wanted);

  /// The next value, until the next call. Control characters in its strings become spaces. Nothing where the
  /// file ends first. Throws TraceError past a limit.
  std::optional<std::span<char>> value();

  std::uint64_t offset() const { return dropped_ + at_; }

 private:
  bool refill();

  ByteSource& source_;
  std::string buffer_;
  std::size_t at_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace abreast::detail::trace
