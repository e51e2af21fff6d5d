#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace abreast::detail {

/// Turns a file's bytes into UTF-8 with no byte-order mark, a chunk at a time. Bytes with no mark stay as
/// they are, so a binary file passes through.
class TextDecoder {
 public:
  /// The first chunk must hold the whole mark. A later one may begin inside a character.
  void append(std::string_view chunk, std::string& text);

 private:
  struct Close {
    void operator()(void* converter) const;
  };

  bool has_begun_ = false;
  std::unique_ptr<void, Close> from_utf16_;
  std::string unread_;
};

}  // namespace abreast::detail
