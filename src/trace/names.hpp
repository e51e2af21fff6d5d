#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace abreast::detail::trace {

/// Valid UTF-8 that cannot steer a terminal: control characters and direction overrides become U+FFFD.
std::string printable(std::string_view text);

using Name = std::uint32_t;

/// Each distinct name once, as printable text. Name 0 is empty.
class Names {
 public:
  Names() { add(""); }
  Names(Names&&) noexcept = default;
  Names& operator=(Names&&) noexcept = default;

  Name add(std::string_view text);
  std::string_view operator[](Name name) const { return texts_[name]; }
  std::size_t size() const { return texts_.size(); }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Name> numbers_;
};

}  // namespace abreast::detail::trace
