#include "trace/json_framer.hpp"

#include <fmt/core.h>

#include "abreast/error.hpp"

namespace abreast::detail::trace {
namespace {

// Follows a value from its first character, across as many chunks as it takes.
class Scan {
 public:
  /// Goes on from `at`, and returns whether it has stopped just past the value.
  bool finds_end(std::span<char> text, std::size_t& at) {
    for (std::size_t next = at; next < text.size(); ++next) {
      const char c = text[next];
      if (in_string_) {
        if (static_cast<unsigned char>(c) < ' ') text[next] = ' ';
        in_string_ = escaped_ || c != '"';
        escaped_ = !escaped_ && c == '\\';
        if (!in_string_ && depth_ == 0) return at = next + 1, true;
      } else if (c == '"') {
        in_string_ = true;
      } else if (c == '{' || c == '[') {
        if (++depth_ > JsonFramer::max_depth) refuse_depth();
      } else if (c == '}' || c == ']') {
        if (depth_ <= 1) return at = next + depth_, true;
        --depth_;
      } else if (c == ',' && depth_ == 0) {
        return at = next, true;
      }
    }
    at = text.size();
    return false;
  }

 private:
  [[noreturn]] static void refuse_depth() {
    throw TraceError(fmt::format(
        "nests more than {} levels deep, which no trace does. Check that it is the profiler's own file.",
        JsonFramer::max_depth));
  }

  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace

bool JsonFramer::refill() {
  buffer_.erase(0, at_);
  dropped_ += at_;
  at_ = 0;
  return source_.append_to(buffer_);
}

char JsonFramer::peek() {
  do {
    for (; at_ < buffer_.size(); ++at_) {
      const char c = buffer_[at_];
      if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
    }
  } while (refill());
  return 0;
}

bool JsonFramer::take(char wanted) {
  if (peek() != wanted) return false;
  ++at_;
  return true;
}

std::optional<std::span<char>> JsonFramer::value() {
  if (peek() == 0) return std::nullopt;
  Scan scan;
  std::size_t length = 0;
  while (!scan.finds_end(std::span(buffer_).subspan(at_), length)) {
    if (length > max_value_bytes) {
      throw TraceError(
          fmt::format("has one value of over {} MiB at byte {}, which no trace does. Check that it is the "
                      "profiler's own file.",
                      max_value_bytes >> 20, offset()));
    }
    if (!refill()) return at_ = buffer_.size(), std::nullopt;
  }
  if (buffer_.capacity() < at_ + length + padding) buffer_.reserve(at_ + length + padding);
  at_ += length;
  return std::span(buffer_).subspan(at_ - length, length);
}

}  // namespace abreast::detail::trace
