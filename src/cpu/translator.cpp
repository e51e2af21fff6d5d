#include "cpu/translator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "cpu/declarations.hpp"
#include "cpu/outline.hpp"
#include "cpu/pace.hpp"

namespace abreast::detail::cpu {
namespace {

constexpr std::string_view request = "__abreast_instantiate";

class Translator {
 public:
  Translator(std::string_view preprocessed, const Tokens& tokens, const Outline& outline, bool in_step)
      : text_(preprocessed), tokens_(tokens), outline_(outline), in_step_(in_step) {}

  std::string translate() {
    for (const Token& include : tokens_.includes()) edits_[offset_of(include)].erased = include.text.size();
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_[at].is_any({"__global__", "__device__", "__constant__"})) erase({at, at + 1});
      if (tokens_[at].is("__launch_bounds__")) erase({at, tokens_.after_group(at + 1)});
      if (tokens_[at].is("__shared__")) translate_shared(at);
      if (in_step_ && tokens_[at].is_any({"for", "while"})) translate_loop(at);
    }
    for (const Declaration& declaration : outline_.declarations()) {
      if (outline_.is_kernel(declaration)) {
        if (!declaration.body.empty()) translate_definition(declaration);
        export_unless_template(declaration);
      }
      if (tokens_[declaration.tokens.first].is(request)) translate_request(declaration);
    }
    keep_variables_together();
    for (const Export& each : exports_) export_kernel(each);
    for (const DeclaredVariable& variable : outline_.variables()) export_variable(variable);
    const bool polling = !in_step_ && std::ranges::count(exports_, Pace::polling, &Export::pace) != 0;
    return fmt::format("constexpr bool __abreast_in_step = {}, __abreast_polling = {};\n{}", in_step_,
                       polling, edited());
  }

  bool any_kernel_in_step() const { return std::ranges::count(exports_, Pace::in_step, &Export::pace) != 0; }

 private:
  struct Edit {
    std::string inserted;
    std::size_t erased = 0;
  };

  struct Export {
    std::size_t after = 0;  // the token
    std::string spelling;
    std::string pointer;
    Reach reach;
    bool has_bound = false;
    int instantiation = -1;
    Pace pace = Pace::loops;
  };

  std::size_t offset_of(const Token& token) const {
    return token.kind == Token::Kind::end ? text_.size()
                                          : static_cast<std::size_t>(token.text.data() - text_.data());
  }

  void erase(Range range) {
    for (std::size_t at = range.first; at < range.last; ++at) {
      edits_[offset_of(tokens_[at])].erased = tokens_[at].text.size();
    }
  }

  void insert_before(std::size_t at, std::string_view text) {
    edits_[offset_of(tokens_[at])].inserted.append(" ").append(text).append(" ");
  }

  // Ahead of whatever goes before the next token, which may start at the same place.
  void insert_after(std::size_t at, std::string_view text) {
    trailing_[offset_of(tokens_[at]) + tokens_[at].text.size()].append(" ").append(text).append(" ");
  }

  std::string edited() {
    for (const auto& [offset, text] : trailing_) edits_[offset].inserted.insert(0, text);
    std::string result;
    std::size_t done = 0;
    for (const auto& [offset, edit] : edits_) {
      result.append(text_.substr(done, offset - done)).append(edit.inserted).append(edit.erased, ' ');
      done = offset + edit.erased;
    }
    return result.append(text_.substr(done));
  }

  std::string fresh_name() { return fmt::format("__abreast_{}", names_made_++); }

  // A block stays on one thread of the host, so what the block shares is that thread's own.
  void translate_shared(std::size_t marker) {
    const Declaration declaration = read_declaration(tokens_, start_of_declaration(tokens_, marker));
    erase({marker, marker + 1});
    const bool dynamic = tokens_.contains(declaration.head, "extern");
    if (dynamic && repeats_dynamic_shared(declaration)) {
      erase(declaration.tokens);
      return;
    }
    for (std::size_t at = declaration.head.first; at < declaration.head.last; ++at) {
      if (tokens_[at].is_any({"extern", "static", "\"C\""})) erase({at, at + 1});
    }
    // No specifier may come before an alignas.
    std::size_t place = marker + 1;
    while (tokens_[place].is("alignas")) place = tokens_.after_group(place + 1);
    insert_before(place, "static thread_local");
    if (!dynamic) return;
    for (const Declarator& declarator : declaration.declarators) {
      insert_before(declarator.name, "(&");
      insert_after(declarator.name, ")");
      insert_before(declarator.end, "= ::__abreast::DynamicShared{}");
    }
  }

  // Lanes wait for each other where a loop jumps back, so it must do that in one place, at its end. Left
  // alone, `continue` and each part of `a || b` may have a jump of their own.
  void translate_loop(std::size_t keyword) {
    const std::size_t close = tokens_.after_group(keyword + 1) - 1;
    Range condition{keyword + 2, close};
    if (tokens_[keyword].is("for")) {
      const std::size_t first = find_outside_brackets(condition, ";");
      condition = {first + 1, find_outside_brackets({first + 1, close}, ";")};
      if (condition.last == close) return;  // a loop over a range has only one jump
      if (condition.last + 1 == close) insert_before(close, "::__abreast::again(true)");
    } else if (!tokens_[close + 1].is(";")) {
      erase({keyword, keyword + 1});
      insert_before(keyword, "for");
      insert_after(keyword + 1, ";");
      insert_before(close, "; ::__abreast::again(true)");
    }
    const bool may_declare =
        find_outside_brackets(condition, "=") != condition.last || tokens_[condition.last - 1].is("}");
    if (may_declare) return;
    insert_after(condition.first - 1,
                 condition.empty() ? "::__abreast::again(true)" : "::__abreast::again(static_cast<bool>(");
    if (!condition.empty()) insert_after(condition.last - 1, "))");
  }

  // Gives `range.last` where there is none.
  std::size_t find_outside_brackets(Range range, std::string_view spelling) const {
    std::size_t at = range.first;
    while (at < range.last && !tokens_[at].is(spelling)) at = tokens_.after_group(at);
    return std::min(at, range.last);
  }

  // An extern declaration may be repeated, but the definition that it becomes may not.
  bool repeats_dynamic_shared(const Declaration& shared) {
    const auto& all = outline_.declarations();
    const auto outer =
        std::ranges::find(all, shared.tokens.last, [](const auto& each) { return each.tokens.last; });
    if (outer == all.end() || shared.declarators.size() != 1) return false;
    return !dynamic_shared_.insert(outer->scope + tokens_.spell(shared.declarators[0].spelling)).second;
  }

  // With its brackets; empty where there is none.
  Range launch_bounds(const Declaration& kernel) const {
    const std::size_t end = kernel.body.empty() ? kernel.tokens.last : kernel.body.first;
    for (std::size_t at = kernel.head.first; at < end; ++at) {
      if (tokens_[at].is("__launch_bounds__")) return {at + 1, tokens_.after_group(at + 1)};
    }
    return {};
  }

  std::vector<const Declaration*> namesakes(const Declaration& kernel) const {
    return outline_.kernels_named(tokens_[kernel.declarators[0].name].text);
  }

  bool any_has_bound(const std::vector<const Declaration*>& kernels) const {
    return std::ranges::any_of(kernels,
                               [&](const Declaration* each) { return !launch_bounds(*each).empty(); });
  }

  // A definition's own bounds, else its prototype's.
  std::string bound_of(const Declaration& kernel) const {
    Range bounds = launch_bounds(kernel);
    for (const Declaration* other : namesakes(kernel)) {
      const bool prototype = other->body.empty() && other->scope == kernel.scope && !other->is_template;
      if (bounds.empty() && prototype && !kernel.is_template) bounds = launch_bounds(*other);
    }
    return bounds.empty() ? "(0)" : tokens_.spell(bounds);
  }

  void translate_definition(const Declaration& kernel) {
    // The loop over threads is then the kernel's only copy, and holds no call.
    std::size_t marker = kernel.head.first;
    while (!tokens_[marker].is("__global__")) ++marker;
    if (!in_step_) insert_before(marker, "__attribute__((always_inline))");
    if (!tokens_.contains(kernel.head, "inline")) insert_before(marker, "inline");

    // Which of several namesakes an instantiation means is not known here, so all of them answer.
    if (any_has_bound(namesakes(kernel))) {
      insert_after(kernel.body.first,
                   fmt::format("if (::__abreast::asking_for_bound) return ::__abreast::answer_bound{};",
                               bound_of(kernel)));
    }
  }

  void export_unless_template(const Declaration& kernel) {
    const Declarator& declarator = kernel.declarators[0];
    if (kernel.is_template || tokens_.contains(declarator.parameters, "auto")) return;
    if (kernel.body.empty() && !kernel.is_instantiation) return;

    std::string pointer = fmt::format("&{}", tokens_.spell(declarator.spelling));
    // A twin with the same parameters picks out one overload. A qualified name's may be out of scope here.
    if (!declarator.is_qualified()) {
      const std::string twin = fresh_name();
      Range type = declarator.parameters;
      if (tokens_[type.last].is("noexcept")) {
        ++type.last;
        if (tokens_[type.last].is("(")) type.last = tokens_.after_group(type.last);
      }
      insert_after(kernel.tokens.last - 1, fmt::format("void {}{};", twin, tokens_.spell(type)));
      pointer = fmt::format("static_cast<decltype(&{})>({})", twin, pointer);
    }
    std::vector<const Declaration*> roots =
        kernel.body.empty() ? namesakes(kernel) : std::vector<const Declaration*>{};
    roots.push_back(&kernel);
    const std::string spelling = kernel.scope + tokens_.spell(declarator.spelling);
    add_export(
        {kernel.tokens.last - 1, spelling, pointer, outline_.reach(roots), any_has_bound(namesakes(kernel))});
  }

  void translate_request(const Declaration& declaration) {
    Range expression{declaration.tokens.first + 2, std::max<std::size_t>(declaration.tokens.last, 2) - 2};
    if (tokens_[expression.first].is("&")) ++expression.first;
    std::size_t name = expression.first;
    while (name + 1 < expression.last && !tokens_[name + 1].is("<")) ++name;

    erase(declaration.tokens);
    const int index = requests_seen_++;
    std::vector<const Declaration*> roots = outline_.kernels_named(tokens_[name].text);
    if (roots.empty()) {
      const std::string message =
          fmt::format("the source has no __global__ function called {}", tokens_[name].text);
      insert_before(declaration.tokens.first,
                    fmt::format("static_assert(false, {});", string_literal(message)));
      return;
    }
    const bool has_bound = any_has_bound(roots);
    roots.push_back(&declaration);
    const std::string spelling = tokens_.spell(expression);
    add_export(
        {declaration.tokens.last - 1, spelling, "&" + spelling, outline_.reach(roots), has_bound, index});
  }

  void add_export(Export kernel) {
    kernel.pace = pace_of(tokens_, outline_, kernel.reach);
    used_variables_.insert(kernel.reach.variables.begin(), kernel.reach.variables.end());
    exports_.push_back(std::move(kernel));
  }

  // Each build has its own variables and functions, so kernels that share any must come from the same one.
  void keep_variables_together() {
    const bool all_go = outline_.passes_functions() && any_kernel_in_step();
    const auto is_in_step = [&](std::string_view symbol) { return variables_in_step_.contains(symbol); };
    for (bool grew = true; grew;) {
      const std::size_t before = variables_in_step_.size();
      for (Export& each : exports_) {
        if (all_go || std::ranges::any_of(each.reach.variables, is_in_step)) each.pace = Pace::in_step;
        if (each.pace == Pace::in_step)
          variables_in_step_.insert(each.reach.variables.begin(), each.reach.variables.end());
      }
      grew = variables_in_step_.size() != before;
    }
  }

  void export_kernel(const Export& kernel) {
    std::string variables;
    for (const std::string_view symbol : kernel.reach.variables) variables.append(symbol).append("\n");
    insert_after(kernel.after,
                 fmt::format("static ::__abreast::ExportKernel<({}), {}> {}({}, {}, {}, {}, {}, {});",
                             kernel.pointer, kernel.pace != Pace::loops, fresh_name(),
                             string_literal(kernel.spelling), kernel.instantiation, string_literal(variables),
                             kernel.pace == Pace::in_step, kernel.reach.prints, kernel.has_bound));
  }

  void export_variable(const DeclaredVariable& variable) {
    // One that no kernel uses may be a function's prototype.
    if (!variable.addressable && !used_variables_.contains(variable.symbol)) return;
    const std::string name = fresh_name();
    std::string arguments =
        fmt::format("{}, {}, {}", string_literal(variable.symbol), string_literal(variable.name),
                    variables_in_step_.contains(variable.symbol));
    if (variable.addressable) {
      arguments += fmt::format(", {0}, __builtin_addressof({1}), sizeof({1})", variable.constant,
                               tokens_.spell(variable.declarator.spelling));
      // The host may copy into any variable, so none may lie in read-only pages.
      if (variable.declarator.constant) {
        insert_before(variable.declarator.end, fmt::format("__attribute__((section(\".data.{}\")))", name));
      }
    }
    insert_after(outline_.declarations()[variable.declaration].tokens.last - 1,
                 fmt::format("static ::__abreast::ExportVariable {}({});", name, arguments));
  }

  std::string_view text_;
  const Tokens& tokens_;
  const Outline& outline_;
  bool in_step_;  // which of the two builds this is for
  std::vector<Export> exports_;
  std::set<std::string_view> variables_in_step_;
  std::map<std::size_t, Edit> edits_;  // by offset in the text
  std::map<std::size_t, std::string> trailing_;
  std::set<std::string> dynamic_shared_;
  std::set<std::string_view> used_variables_;
  int names_made_ = 0;
  int requests_seen_ = 0;
};

}  // namespace

std::string request_instantiations(std::span<const std::string> instantiations) {
  std::string text;
  for (const std::string& expression : instantiations) {
    text += fmt::format("#line 1 {}\n{}({});\n", string_literal(expression), request, expression);
  }
  return text;
}

Translation translate(std::string_view preprocessed, const Tokens& tokens) {
  const Outline outline(tokens);
  Translator plain(preprocessed, tokens, outline, false);
  Translation translation{.plain = plain.translate(), .in_step = {}};
  if (plain.any_kernel_in_step())
    translation.in_step = Translator(preprocessed, tokens, outline, true).translate();
  return translation;
}

}  // namespace abreast::detail::cpu
