#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/module.hpp"
#include "ptx/value_flow.hpp"

namespace abreast::detail::ptx {

/// What a name in a function stands for.
struct Named {
  enum class Kind : std::uint8_t {
    in_register,
    parameter,  // a function's, or a call's: one value for each 8 bytes
    address,    // of a variable
  };

  Kind kind = Kind::in_register;
  ValueFlow::Id first = 0;
  std::uint32_t count = 1;
};

/// The names that one call of a function has declared so far, in the blocks that are open.
class Names {
 public:
  explicit Names(ValueFlow& flow) : flow_(flow) {}

  void go_to(const Statement& statement);

  /// Takes a declaration, or a function's list of parameters or results. Gives what it names singly.
  std::vector<Named> declare(Tokens tokens);
  void bind(std::string_view name, Named named);

  std::optional<Named> find(std::string_view name);

 private:
  // %r<8> declares a family, %r0 to %r7, whose members are made at their first use.
  struct Declared {
    std::size_t order = 0;
    std::string_view space{};
    std::uint32_t bytes = 0;
    std::uint64_t family_size = 0;
    std::unordered_map<std::uint64_t, Named> members{};
  };

  Declared& add(std::string_view name, Declared declared);
  Named member(Declared& declared, std::uint64_t number);

  ValueFlow& flow_;
  std::unordered_map<std::string_view, std::vector<Declared>> visible_;
  std::vector<std::string_view> in_order_;
  std::vector<std::size_t> block_starts_;  // in that order
};

}  // namespace abreast::detail::ptx
