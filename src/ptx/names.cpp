#include "ptx/names.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string>

namespace abreast::detail::ptx {
namespace {

// The rest of a larger parameter shares the last one.
constexpr std::uint32_t most_words = 32;
constexpr std::size_t most_digits = 10;

}  // namespace

void Names::go_to(const Statement& statement) {
  for (std::uint32_t ended = 0; ended < statement.blocks_ended && !block_starts_.empty(); ++ended) {
    for (; in_order_.size() > block_starts_.back(); in_order_.pop_back())
      visible_[in_order_.back()].pop_back();
    block_starts_.pop_back();
  }
  block_starts_.insert(block_starts_.end(), statement.blocks_begun, in_order_.size());
}

std::vector<Named> Names::declare(Tokens tokens) {
  std::vector<Named> singles;
  std::string_view space;
  std::uint32_t size = 0;
  for (std::size_t at = 0; at < tokens.size() && tokens[at] != "="; ++at) {
    const Token& token = tokens[at];
    if (is_one_of(token.text, ".reg .param .local .shared")) space = token.text;
    if (type_size(token.text) != 0) size = type_size(token.text);
    if (token.kind != Token::Kind::name || space.empty()) continue;

    const std::string_view sign = at + 2 < tokens.size() ? tokens[at + 1].text : "";
    Declared declared{.space = space, .bytes = sign == "[" ? size * value_of(tokens[at + 2].text) : size};
    if (sign == "<")
      declared.family_size = std::strtoull(std::string(tokens[at + 2].text).c_str(), nullptr, 0);
    Declared& added = add(token.text, std::move(declared));
    if (sign != "<") singles.push_back(member(added, 0));
  }
  return singles;
}

void Names::bind(std::string_view name, Named named) { add(name, {.members = {{0, named}}}); }

Names::Declared& Names::add(std::string_view name, Declared declared) {
  declared.order = in_order_.size();
  in_order_.push_back(name);
  return visible_[name].emplace_back(std::move(declared));
}

Named Names::member(Declared& declared, std::uint64_t number) {
  const auto [place, is_new] = declared.members.try_emplace(number);
  Named& named = place->second;
  if (!is_new) return named;
  if (is_one_of(declared.space, ".local .shared"))
    return named = {Named::Kind::address,
                    flow_.add_origin(declared.space == ".local" ? stack : shared, true)};
  named.first = flow_.add();
  if (declared.space == ".reg") return named;
  named.kind = Named::Kind::parameter;
  for (; named.count < std::min((declared.bytes + 7) / 8, most_words); ++named.count) flow_.add();
  return named;
}

std::optional<Named> Names::find(std::string_view name) {
  Declared* best = nullptr;
  std::uint64_t best_number = 0;
  for (std::size_t digits = 0; digits < std::min(name.size(), most_digits); ++digits) {
    const std::string_view stem = name.substr(0, name.size() - digits);
    std::uint64_t number = 0;
    if (digits != 0 && std::from_chars(stem.end(), name.end(), number).ptr != name.end()) break;
    const auto found = visible_.find(stem);
    if (found == visible_.end()) continue;
    const auto has_it = [&](const Declared& each) {
      return digits == 0 ? each.family_size == 0 : number < each.family_size;
    };
    const auto innermost = std::find_if(found->second.rbegin(), found->second.rend(), has_it);
    if (innermost == found->second.rend() || (best != nullptr && best->order > innermost->order)) continue;
    best = &*innermost;
    best_number = number;
  }
  return best != nullptr ? std::optional(member(*best, best_number)) : std::nullopt;
}

}  // namespace abreast::detail::ptx
