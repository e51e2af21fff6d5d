#include "cpu/tokens.hpp"

#include <array>
#include <charconv>
#include <optional>
#include <set>

namespace abreast::detail::cpu {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
         letter == '_' || letter == '$' || letter == '\\' || static_cast<unsigned char>(letter) >= 0x80;
}

std::size_t quoted_length(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != text[0] && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

std::size_t raw_string_length(std::string_view text) {
  const std::string closing = std::string(")").append(text.substr(1, text.find('(') - 1)).append("\"");
  const std::size_t end = text.find(closing);
  return end == nowhere ? text.size() : end + closing.size();
}

std::size_t number_length(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && (is_word_letter(text[at]) || text[at] == '.' || text[at] == '\'')) ++at;
  return at;
}

// `>>` stays two tokens, since it may close two template argument lists.
std::size_t punctuation_length(std::string_view text) {
  constexpr auto longer =
      std::to_array<std::string_view>({"<<<", "...", "::", "->", "<<", "<=", ">=", "==", "!="});
  for (const std::string_view spelling : longer) {
    if (text.starts_with(spelling)) return spelling.size();
  }
  return 1;
}

Token read_token(std::string_view text) {
  const auto token = [&](Token::Kind kind, std::size_t length) {
    return Token{kind, text.substr(0, length), {}};
  };
  if (text[0] == '"' || text[0] == '\'') return token(Token::Kind::literal, quoted_length(text));
  if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]))) {
    return token(Token::Kind::literal, number_length(text));
  }
  if (!is_word_letter(text[0])) return token(Token::Kind::punctuation, punctuation_length(text));

  const auto length = static_cast<std::size_t>(std::ranges::find_if_not(text, is_word_letter) - text.begin());
  const Token word = token(Token::Kind::identifier, length);
  if (word.is_any({"R", "LR", "uR", "UR", "u8R"}) && text.substr(length).starts_with('"')) {
    return token(Token::Kind::literal, length + raw_string_length(text.substr(length)));
  }
  return word;
}

struct LineMarker {
  int line = 0;
  std::string_view file;
  bool enters = false;
  bool system = false;
};

// `# 12 "file" 1 3`
std::optional<LineMarker> read_line_marker(std::string_view directive) {
  const std::size_t open = directive.find('"');
  const std::size_t close = directive.rfind('"');
  if (open == close || directive[1] != ' ' || !is_digit(directive[2])) return std::nullopt;
  LineMarker marker;
  std::from_chars(directive.data() + 2, directive.data() + open, marker.line);
  marker.file = directive.substr(open + 1, close - open - 1);
  marker.enters = directive.find('1', close) != nowhere;
  marker.system = directive.find('3', close) != nowhere;
  return marker;
}

}  // namespace

Tokens::Tokens(std::string_view preprocessed) {
  // Decided on entry, since GCC also flags the user's lines wherever they expand a system header's macro.
  std::set<std::string_view> foreign_files;
  std::string_view file;
  bool foreign = false;
  int line = 1;
  bool line_is_blank = true;

  for (std::string_view rest = preprocessed; !rest.empty();) {
    std::size_t length = 1;
    if (rest[0] == '\n') {
      ++line;
      line_is_blank = true;
    } else if (rest[0] == '#' && line_is_blank) {
      const std::string_view directive = rest.substr(0, rest.find('\n'));
      length = directive.size();
      if (const auto marker = read_line_marker(directive)) {
        file = marker->file;
        line = marker->line - 1;
        if (marker->enters && (marker->system || file.find(prelude_folder) != nowhere))
          foreign_files.insert(file);
        foreign = foreign_files.contains(file);
        if (marker->enters && !foreign && file.starts_with('/')) read_from_disk_ = true;
      } else if (directive.starts_with("#include")) {
        includes_.push_back({Token::Kind::literal, directive, file, line});
      }
    } else if (static_cast<unsigned char>(rest[0]) > ' ') {
      Token token = read_token(rest);
      token.file = file;
      token.line = line;
      if (!foreign) tokens_.push_back(token);
      length = token.text.size();
      line += static_cast<int>(std::ranges::count(token.text, '\n'));
      line_is_blank = false;
    }
    rest.remove_prefix(length);
  }
}

std::size_t Tokens::after_group(std::size_t open) const {
  int depth = 0;
  for (std::size_t at = open; at < size(); ++at) {
    if (tokens_[at].is_any({"(", "[", "{"})) ++depth;
    if (tokens_[at].is_any({")", "]", "}"})) --depth;
    if (depth <= 0) return at + 1;
  }
  return std::max(size(), open + 1);
}

bool Tokens::contains(Range range, std::string_view spelling) const {
  for (std::size_t at = range.first; at < range.last; ++at) {
    if ((*this)[at].is(spelling)) return true;
  }
  return false;
}

std::string Tokens::spell(Range range) const {
  std::string text;
  for (std::size_t at = range.first; at < std::min(range.last, size()); ++at) {
    if (at > range.first && tokens_[at - 1].text.end() != tokens_[at].text.begin()) text += ' ';
    text += tokens_[at].text;
  }
  return text;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n') literal += '\\';
    literal += letter == '\n' ? 'n' : letter;
  }
  return literal + '"';
}

}  // namespace abreast::detail::cpu
