#include "trace/mending.hpp"

#include <algorithm>
#include <cctype>

namespace abreast::detail::trace {
namespace {

constexpr std::string_view spaces = " \t\r\n";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

class Mender {
 public:
  explicit Mender(std::string_view text) : rest_(text) {}

  // Only `args` holds members that are used.
  std::string object(bool is_outermost) {
    std::string members;
    for (rest_.remove_prefix(1); skip_to("\"}") == '"';) {
      const std::string key = string(":");
      if (next() != ':') continue;
      rest_.remove_prefix(1);
      const char first = next();
      const std::string value = first == '"'                   ? string(",}")
                                : first == '{' && is_outermost ? object(false)
                                : first == '[' || first == '{' ? nested()
                                                               : number();
      if (!value.empty()) members.append(members.empty() ? "" : ",").append(key).append(":").append(value);
    }
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    return "{" + members + "}";
  }

 private:
  char move_to(std::size_t place) {
    rest_.remove_prefix(std::min(place, rest_.size()));
    return rest_.empty() ? '\0' : rest_.front();
  }
  char skip_to(std::string_view any) { return move_to(rest_.find_first_of(any)); }
  char next() { return move_to(rest_.find_first_not_of(spaces)); }

  // It ends at a quote that one of these follows. Other quotes are part of it.
  std::string string(std::string_view followers) {
    std::string text = "\"";
    for (rest_.remove_prefix(1); !rest_.empty();) {
      const char c = rest_.front();
      rest_.remove_prefix(1);
      if (c == '\\' && !rest_.empty()) {
        text += {c, rest_.front()};
        rest_.remove_prefix(1);
      } else if (c != '"') {
        text += c;
      } else if (const std::size_t after = rest_.find_first_not_of(spaces);
                 after == std::string_view::npos || followers.find(rest_[after]) != std::string_view::npos) {
        break;
      } else {
        text += '\'';
      }
    }
    return text + '"';
  }

  // Only a list of whole numbers is kept.
  std::string nested() {
    const std::string_view whole = rest_;
    for (int depth = 0; skip_to("[]{}") != '\0';) {
      depth += rest_.front() == '[' || rest_.front() == '{' ? 1 : -1;
      rest_.remove_prefix(1);
      if (depth == 0) break;
    }
    const std::string_view own = whole.substr(0, whole.size() - rest_.size());
    const bool is_kept =
        own.ends_with(']') && own.find_first_not_of("0123456789, \t\r\n", 1) == own.size() - 1;
    return is_kept ? std::string(own) : "";
  }

  // One with more than a decimal comma wrong is left out, since any guess would be a wrong time.
  std::string number() {
    std::string text(rest_.substr(0, rest_.find_first_of("\"}")));
    rest_.remove_prefix(text.size());
    text.erase(text.find_last_not_of(", \t\r\n") + 1);
    std::ranges::replace(text, ',', '.');
    const bool is_plain = !text.empty() && is_digit(text.back()) && std::ranges::count(text, '.') <= 1 &&
                          text.find_first_not_of("0123456789.+-eE") == std::string::npos;
    return is_plain ? text : "";
  }

  std::string_view rest_;
};

}  // namespace

std::string mended_object(std::string_view text) { return Mender(text).object(true); }

// C:\temp\run.py has only escapes that JSON knows, but no source file has a tab in its name.
bool has_plain_backslashes(std::string_view text) {
  const bool names_a_file = text.find(".py") != std::string_view::npos;
  for (std::size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const std::string_view escape = text.substr(at + 1, 5);
    if (escape.starts_with('u')) {
      if (escape.size() < 5 ||
          !std::ranges::all_of(escape.substr(1), [](unsigned char c) { return std::isxdigit(c) != 0; }))
        return true;
    } else if (escape.find_first_of(names_a_file ? "\"\\/" : "\"\\/bfnrt") != 0) {
      return true;
    }
  }
  return false;
}

}  // namespace abreast::detail::trace
