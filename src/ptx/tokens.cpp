#include "ptx/tokens.hpp"

#include <algorithm>

namespace abreast::detail::ptx {
namespace {

// <cctype> depends on the locale.
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }
bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
         letter == '_' || letter == '$';
}

std::size_t blank_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  return is_space(text.front()) ? 1 : 0;
}

Token first_token(std::string_view text) {
  std::size_t end = 1;
  const auto take_while = [&](auto wanted) {
    while (end < text.size() && wanted(text[end])) ++end;
  };
  const char first = text.front();
  const bool word_follows = text.size() > 1 && is_name_letter(text[1]);

  Token::Kind kind = Token::Kind::sign;
  if (is_digit(first)) {
    kind = Token::Kind::number;
    take_while([](char letter) { return is_name_letter(letter) || letter == '.'; });
  } else if (is_name_letter(first) || (first == '%' && word_follows)) {
    kind = Token::Kind::name;
    take_while(is_name_letter);
  } else if (first == '.' && word_follows) {
    kind = Token::Kind::dotted;
    for (take_while(is_name_letter); text.substr(end).starts_with("::"); take_while(is_name_letter)) end += 2;
  } else if (first == '"') {
    kind = Token::Kind::string;
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    ++end;
  }
  return {kind, text.substr(0, end)};
}

}  // namespace

std::vector<Token> tokenise(std::string_view text, std::size_t most) {
  std::vector<Token> tokens;
  while (!text.empty() && tokens.size() < most) {
    std::size_t length = blank_length(text);
    if (length == 0) length = tokens.emplace_back(first_token(text)).text.size();
    text.remove_prefix(length);
  }
  return tokens;
}

bool contains(Tokens tokens, std::string_view text) {
  return std::ranges::find(tokens, text, &Token::text) != tokens.end();
}

bool is_one_of(std::string_view word, std::string_view words) {
  if (word.empty()) return false;
  for (std::size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

}  // namespace abreast::detail::ptx
