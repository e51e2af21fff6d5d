#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx/edits.hpp"
#include "ptx/reach.hpp"

namespace abreast::detail::ptx {

/// A rewritten kernel has a module of its own, and reaches the original's variables by their addresses. Those
/// are in this table, which is filled in after loading.
inline constexpr std::string_view links_symbol = "abreast_links";
std::string declare_links(std::size_t count);

/// Redirects one kernel's uses of its variables. One module cannot read another's constant bank, so
/// `__constant__` data is read from the global memory behind it.
class VariableLinks {
 public:
  /// They take the table's places from `first` on, in the order of KernelDescription::variables.
  explicit VariableLinks(const Reach& reach, std::size_t first = 0);

  std::size_t size() const { return linked_.size(); }
  bool is_linked(std::string_view name) const;

  /// Whether the rewrite changes what the variable's name stands for.
  bool moves(const Variable& variable) const;
  bool moves_constants() const { return moves_constants_; }

  /// `may_cache` is false where an earlier part of the same launch could have written the constants.
  void rewrite(Edits& edits, const Function& function, bool may_cache) const;
  /// For one that is not linked.
  void rewrite(Edits& edits, const Variable& variable) const;

 private:
  std::vector<std::string_view> linked_;
  std::size_t first_;
  bool moves_constants_ = false;
};

}  // namespace abreast::detail::ptx
