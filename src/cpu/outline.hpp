#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/declarations.hpp"
#include "cpu/tokens.hpp"

namespace abreast::detail::cpu {

/// State that outlives a launch.
struct DeclaredVariable {
  std::string symbol;  // unique in the module
  std::string name;
  std::size_t declaration = 0;  // that it is in
  Declarator declarator;
  bool is_local = false;     // a `static` inside that declaration
  bool addressable = false;  // its name gives its address, just after that declaration
  bool constant = false;
};

/// Whether it names a barrier or a warp operation.
bool is_wait(const Token& token);

/// What running some code may touch.
struct Reach {
  std::vector<const Declaration*> declarations;
  std::vector<std::string_view> variables;  // symbols
  bool waits = false;                       // at a barrier, or in a warp operation
  bool prints = false;
};

/// A source's declarations and variables, and which of them lead to which. It goes by unqualified names
/// alone, and so may find too much.
class Outline {
 public:
  explicit Outline(const Tokens& tokens);

  const std::vector<Declaration>& declarations() const { return declarations_; }
  const std::vector<DeclaredVariable>& variables() const { return variables_; }

  /// Whether one kernel may leave a function's address for another to call.
  bool passes_functions() const { return passes_functions_; }

  bool is_kernel(const Declaration& declaration) const;
  /// Prototypes too.
  std::vector<const Declaration*> kernels_named(std::string_view name) const;
  Reach reach(const std::vector<const Declaration*>& roots) const;

 private:
  bool may_be_variable(const Declaration& declaration, const Declarator& declarator) const;
  void find_variables(std::size_t index);
  void find_local_statics(std::size_t index);
  void add_variable(DeclaredVariable variable);
  void index_names(std::size_t index);
  void find_functions_behind_pointers();

  const Tokens& tokens_;
  std::vector<Declaration> declarations_;
  std::vector<DeclaredVariable> variables_;
  std::set<std::string_view> functions_;                    // that are defined
  std::multimap<std::string_view, std::size_t> declaring_;  // declarations, by each name that leads to them
  std::vector<std::size_t> called_without_a_name_;
  bool passes_functions_ = false;
};

}  // namespace abreast::detail::cpu
