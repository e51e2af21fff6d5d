#include "cpu/outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace abreast::detail::cpu {

bool is_wait(const Token& token) {
  return token.text.starts_with("__syncthreads") || token.text.starts_with("__shfl_") ||
         token.is_any({"__syncwarp", "__ballot_sync", "__any_sync", "__all_sync", "__match_any_sync",
                       "__match_all_sync"});
}

Outline::Outline(const Tokens& tokens) : tokens_(tokens), declarations_(read_declarations(tokens)) {
  for (const Declaration& declaration : declarations_) {
    if (!declaration.body.empty()) functions_.insert(tokens_[declaration.declarators.back().name].text);
  }
  for (std::size_t index = 0; index < declarations_.size(); ++index) {
    find_variables(index);
    find_local_statics(index);
    index_names(index);
  }
  find_functions_behind_pointers();
}

bool Outline::is_kernel(const Declaration& declaration) const {
  return tokens_.contains(declaration.head, "__global__") && !declaration.declarators[0].parameters.empty();
}

std::vector<const Declaration*> Outline::kernels_named(std::string_view name) const {
  std::vector<const Declaration*> kernels;
  for (const Declaration& declaration : declarations_) {
    if (is_kernel(declaration) && tokens_[declaration.declarators[0].name].is(name))
      kernels.push_back(&declaration);
  }
  return kernels;
}

Reach Outline::reach(const std::vector<const Declaration*>& roots) const {
  Reach found;
  std::vector<std::size_t> pending = called_without_a_name_;
  for (const Declaration* root : roots)
    pending.push_back(static_cast<std::size_t>(root - declarations_.data()));
  std::vector<bool> reached(declarations_.size());
  std::set<std::string_view> names;
  while (!pending.empty()) {
    const std::size_t index = pending.back();
    pending.pop_back();
    if (reached[index]) continue;
    reached[index] = true;
    const Declaration& declaration = declarations_[index];
    found.declarations.push_back(&declaration);
    for (std::size_t at = declaration.tokens.first; at < declaration.tokens.last; ++at) {
      // A member is reached through its class. A declaration does not use the names that it declares.
      const Token& token = tokens_[at];
      if (!token.is_identifier() || tokens_[at - 1].is(".")) continue;
      if (std::ranges::count(declaration.declarators, at, &Declarator::name) != 0) continue;
      if (!names.insert(token.text).second) continue;
      found.waits |= is_wait(token);
      found.prints |= token.is("printf");
      const auto [first, last] = declaring_.equal_range(token.text);
      for (auto entry = first; entry != last; ++entry) pending.push_back(entry->second);
    }
  }
  for (const DeclaredVariable& variable : variables_) {
    const bool used = variable.is_local ? reached[variable.declaration]
                                        : names.contains(tokens_[variable.declarator.name].text);
    if (used) found.variables.push_back(variable.symbol);
  }
  return found;
}

// `T name(x);` declares a function or a variable, by what x is. A function that is used has a definition.
bool Outline::may_be_variable(const Declaration& declaration, const Declarator& declarator) const {
  for (const std::string_view word :
       {"typedef", "using", "namespace", "concept", "__shared__", "__global__"}) {
    if (tokens_.contains(declaration.head, word)) return false;
  }
  if (declaration.head.empty() || declaration.is_instantiation || declaration.is_operator) return false;
  if (tokens_.contains(declaration.head, "extern") && !declarator.initialised) return false;
  return declarator.parameters.empty() ||
         (declaration.body.empty() && !functions_.contains(tokens_[declarator.name].text));
}

void Outline::find_variables(std::size_t index) {
  const Declaration& declaration = declarations_[index];
  const bool in_constant_memory = tokens_.contains(declaration.head, "__constant__");
  const bool marked = in_constant_memory || tokens_.contains(declaration.head, "__device__");
  for (const Declarator& declarator : declaration.declarators) {
    // With no host side, any variable is the device's. A qualified name may be a private member's.
    const bool on_device = marked || (!declarator.constant && !declarator.is_qualified());
    const bool addressable = on_device && !declaration.is_template && declarator.parameters.empty();
    if (!may_be_variable(declaration, declarator)) continue;
    if (!addressable && (declarator.constant || in_constant_memory)) continue;
    const std::string name = declaration.scope + tokens_.spell(declarator.spelling);
    add_variable({.symbol = name,
                  .name = addressable ? name : name + " (no address)",
                  .declaration = index,
                  .declarator = declarator,
                  .addressable = addressable,
                  .constant = in_constant_memory || declarator.constant});
  }
}

void Outline::find_local_statics(std::size_t index) {
  const Declaration& owner = declarations_[index];
  int depth = 0;
  for (std::size_t at = owner.tokens.first; at < owner.tokens.last; ++at) {
    if (tokens_[at].is("{")) ++depth;
    if (tokens_[at].is("}")) --depth;
    if (depth == 0 || !tokens_[at].is("static")) continue;
    const Declaration local = read_declaration(tokens_, start_of_declaration(tokens_, at));
    const bool in_function = !owner.body.empty() || depth > 1;
    for (const Declarator& declarator : local.declarators) {
      const bool is_object = in_function && local.body.empty() && !tokens_.contains(local.head, "__shared__");
      if (declarator.constant || !(is_object || may_be_variable(local, declarator))) continue;
      const std::string name = fmt::format("{} (static at {}:{})", tokens_[declarator.name].text,
                                           tokens_[at].file, tokens_[at].line);
      add_variable(
          {.symbol = name, .name = name, .declaration = index, .declarator = declarator, .is_local = true});
    }
  }
}

void Outline::add_variable(DeclaredVariable variable) {
  while (std::ranges::count(variables_, variable.symbol, &DeclaredVariable::symbol) != 0)
    variable.symbol += '\'';
  variables_.push_back(std::move(variable));
}

void Outline::index_names(std::size_t index) {
  const Declaration& declaration = declarations_[index];
  if (is_kernel(declaration)) return;
  for (const std::string_view name : declaration.classes) declaring_.emplace(name, index);
  for (const Declarator& declarator : declaration.declarators) {
    // With its qualifiers, so that a class leads to the members that are defined outside it.
    for (std::size_t at = declarator.spelling.first; at <= declarator.name; ++at) {
      if (tokens_[at].is_identifier()) declaring_.emplace(tokens_[at].text, index);
    }
    // Range loops and structured bindings call these.
    const bool implicit =
        !declaration.body.empty() && tokens_[declarator.name].is_any({"begin", "end", "get"});
    if (declaration.is_operator || implicit) called_without_a_name_.push_back(index);
  }
}

// One kernel may store a function's address for another to call.
void Outline::find_functions_behind_pointers() {
  passes_functions_ = tokens_.contains({0, tokens_.size()}, "virtual");
  std::set<std::string_view> mentioned;
  std::set<std::string_view> also_variables;
  for (std::size_t at = 0; at < tokens_.size(); ++at) {
    const Token& token = tokens_[at];
    if (!functions_.contains(token.text) || tokens_[at + 1].is_any({"(", "<", "::"})) continue;
    const Token& before = tokens_[at - 1];
    const bool declared = (before.is_identifier() && !before.is("return")) || before.is("*");
    (declared ? also_variables : mentioned).insert(token.text);
  }
  for (const std::string_view name : mentioned) {
    if (also_variables.contains(name)) continue;
    passes_functions_ |= declaring_.contains(name);
    const auto [first, last] = declaring_.equal_range(name);
    for (auto entry = first; entry != last; ++entry) called_without_a_name_.push_back(entry->second);
  }
}

}  // namespace abreast::detail::cpu
