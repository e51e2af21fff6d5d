#include "system/text_decoder.hpp"

#include <iconv.h>
#include <utf8.h>

#include <cerrno>
#include <cstdint>
#include <utility>

#include "abreast/error.hpp"

namespace abreast::detail {
namespace {

// It takes the byte order from the mark, and drops the mark.
iconv_t open_utf16() {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw Error("The file is in UTF-16, which this system's iconv cannot read. Save it as UTF-8.");
  return converter;
}

}  // namespace

void TextDecoder::Close::operator()(void* converter) const { iconv_close(converter); }

void TextDecoder::append(std::string_view chunk, std::string& text) {
  if (!std::exchange(has_begun_, true)) {
    if (chunk.starts_with("\xFF\xFE") || chunk.starts_with("\xFE\xFF")) from_utf16_.reset(open_utf16());
    if (utf8::starts_with_bom(chunk)) chunk.remove_prefix(sizeof utf8::bom);
  }
  if (!from_utf16_) {
    text += chunk;
    return;
  }

  unread_ += chunk;
  char* from = unread_.data();
  std::size_t left = unread_.size();
  std::size_t room = left / 2 * 3;
  text.resize(text.size() + room);
  char* to = text.data() + text.size() - room;
  // It stops at a surrogate that has no partner, which is left out.
  while (iconv(from_utf16_.get(), &from, &left, &to, &room) == SIZE_MAX && errno == EILSEQ) {
    from += 2;
    left -= 2;
  }
  text.resize(text.size() - room);
  unread_.erase(0, unread_.size() - left);
}

}  // namespace abreast::detail
