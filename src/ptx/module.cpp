#include "ptx/module.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "abreast/error.hpp"

namespace abreast::detail::ptx {
namespace {

using Kind = Token::Kind;

/// Walks over tokens. Past the end it shows an empty one, and throws if that is taken.
class Cursor {
 public:
  explicit Cursor(Tokens tokens) : at_(tokens.data()), end_(tokens.data() + tokens.size()) {}

  bool done() const { return at_ == end_; }
  const Token* position() const { return at_; }
  Tokens since(const Token* start) const { return {start, at_}; }

  const Token& peek(std::ptrdiff_t ahead = 0) const {
    static constexpr Token nothing{Kind::sign, ""};
    return ahead < end_ - at_ ? at_[ahead] : nothing;
  }

  const Token& take() {
    if (done()) throw CompileError("The PTX ends in the middle of a statement. Is the file cut off?");
    return *at_++;
  }

  bool skip(std::string_view text) {
    if (peek() != text) return false;
    take();
    return true;
  }

  /// Leaves `text` itself to be taken.
  Tokens take_until(std::string_view text) {
    const Token* start = at_;
    while (peek() != text) take();
    return since(start);
  }

  /// Takes nothing unless `open` is next.
  Tokens take_brackets(std::string_view open, std::string_view close) {
    const Token* start = at_;
    for (int depth = skip(open) ? 1 : 0; depth > 0;) {
      const Token& token = take();
      depth += static_cast<int>(token == open) - static_cast<int>(token == close);
    }
    return since(start);
  }

 private:
  const Token* at_;
  const Token* end_;
};

// These have no semicolon, and need not end their line, so they are read by their grammar.
bool skip_line_information(Cursor& cursor) {
  if (!cursor.skip(".loc") && !cursor.skip(".file")) return false;
  while (true) {
    const Token& next = cursor.peek();
    const bool literal = next.kind == Kind::number || next.kind == Kind::string;
    if (!cursor.skip("function_name") && !literal && !is_one_of(next.text, ", + inlined_at")) return true;
    cursor.take();
  }
}

Statement take_statement(Cursor& cursor) {
  Statement statement;
  const Token* start = cursor.position();
  if (cursor.skip("@")) {
    cursor.skip("!");
    cursor.take();
  }
  statement.guard = cursor.since(start);
  statement.opcode = cursor.take().text;
  start = cursor.position();
  while (cursor.peek().kind == Kind::dotted) cursor.take();
  statement.modifiers = cursor.since(start);
  statement.operands = cursor.take_until(";");
  cursor.take();
  return statement;
}

std::string_view state_space(Tokens declaration) {
  for (const Token& token : declaration) {
    if (is_one_of(token.text, ".global .const .shared .local .tex")) return token.text;
    if (!is_one_of(token.text, ".visible .extern .weak .common")) break;
  }
  return {};
}

void declare_variables(Tokens whole, bool in_function, std::vector<Variable>& variables) {
  const std::string_view space = state_space(whole);
  for (Cursor cursor(whole); !cursor.done();) {
    cursor.take_brackets("(", ")");
    const Token& token = cursor.take();
    if (token == "=") {
      while (!is_one_of(cursor.peek().text, ", ;")) {
        if (cursor.take_brackets("{", "}").empty()) cursor.take();
      }
    } else if (token.kind == Kind::name && cursor.skip("<")) {  // v<2> declares v0 and v1
      for (std::uint32_t index = 0, count = value_of(cursor.take().text); index < count; ++index) {
        variables.push_back({whole, fmt::format("{}{}", token.text, index), space, in_function});
      }
    } else if (token.kind == Kind::name) {
      variables.push_back({whole, std::string(token.text), space, in_function});
    }
  }
}

void parse_body(Function& function, std::vector<Variable>& variables) {
  std::uint32_t ended = 0;
  std::uint32_t begun = 0;
  for (Cursor cursor(function.body); !cursor.done();) {
    if (cursor.peek() == "{") ++begun;
    if (cursor.peek() == "}") begun != 0 ? --begun : ++ended;
    if (cursor.skip("{") || cursor.skip("}") || cursor.skip(";")) continue;
    const Token* start = cursor.position();
    if (skip_line_information(cursor)) {
      function.line_numbers.push_back(cursor.since(start));
      continue;
    }
    if (cursor.peek().kind == Kind::name && cursor.peek(1) == ":") {
      function.labels.push_back({cursor.take().text, function.statements.size()});
      cursor.take();
      continue;
    }
    Statement& statement = function.statements.emplace_back(take_statement(cursor));
    statement.blocks_ended = std::exchange(ended, 0);
    statement.blocks_begun = std::exchange(begun, 0);
    if (is_one_of(state_space(cursor.since(start)), ".global .const")) {
      declare_variables(cursor.since(start), true, variables);
    }
  }
}

KernelParameter take_parameter(Cursor& cursor) {
  KernelParameter parameter;
  std::uint32_t count = 1;
  bool about_pointee = false;  // an .align after .ptr is not the parameter's own
  while (!is_one_of(cursor.peek().text, ", )")) {
    const Token& token = cursor.take();
    if (token.kind == Kind::name) {
      parameter.name = token.text;
    } else if (type_size(token.text) != 0) {
      parameter.type = token.text;
    } else if (token == ".align") {
      const std::uint32_t alignment = value_of(cursor.take().text);
      if (!about_pointee) parameter.alignment = alignment;
    } else if (token == "[") {
      parameter.is_array = true;
      count = std::min(count * value_of(cursor.take().text), 0xFFFFU);
    } else if (token == ".ptr") {
      about_pointee = true;
    } else if (!is_one_of(token.text, ".param .global ]")) {
      parameter.is_opaque = true;
    }
  }
  const std::uint32_t element = parameter.type.empty() ? 8 : type_size(parameter.type);
  parameter.size = element * count;
  parameter.alignment = std::max(parameter.alignment, element);
  return parameter;
}

std::vector<KernelParameter> parse_parameters(Tokens list) {
  std::vector<KernelParameter> parameters;
  std::uint32_t end = 0;
  for (Cursor cursor(list); list.size() > 2 && cursor.take() != ")";) {
    KernelParameter& parameter = parameters.emplace_back(take_parameter(cursor));
    parameter.offset = (end + parameter.alignment - 1) / parameter.alignment * parameter.alignment;
    end = parameter.offset + parameter.size;
  }
  return parameters;
}

Function take_function(Cursor& cursor, const Token* start, std::vector<Variable>& variables) {
  Function function;
  function.is_kernel = cursor.take() == ".entry";
  if (cursor.skip(".attribute")) cursor.take_brackets("(", ")");
  function.result_list = cursor.take_brackets("(", ")");
  function.name = &cursor.take();
  function.parameter_list = cursor.take_brackets("(", ")");
  function.heading = cursor.since(start);
  if (function.is_kernel) function.parameters = parse_parameters(function.parameter_list);

  const Token* attributes = cursor.position();
  while (!is_one_of(cursor.peek().text, "{ ;")) {
    if (cursor.peek() == ".pragma") cursor.take_until(";");
    cursor.take();
  }
  function.attributes = cursor.since(attributes);
  if (!cursor.skip(";")) function.body = cursor.take_brackets("{", "}");
  function.whole = cursor.since(start);
  parse_body(function, variables);
  return function;
}

void take_declaration(Cursor& cursor, Module& module) {
  const Token* start = cursor.position();
  while (is_one_of(cursor.peek().text, ".visible .extern .weak .common")) cursor.take();
  if (is_one_of(cursor.peek().text, ".entry .func")) {
    module.functions.push_back(take_function(cursor, start, module.variables));
    return;
  }
  cursor.take_until(";");
  cursor.take();
  if (!state_space(cursor.since(start)).empty()) {
    declare_variables(cursor.since(start), false, module.variables);
  } else if (!is_one_of(start->text, ".pragma ;")) {
    module.unknown.push_back(cursor.since(start));
  }
}

}  // namespace

std::uint32_t type_size(std::string_view type) {
  if (is_one_of(type, ".b8 .u8 .s8")) return 1;
  if (is_one_of(type, ".b16 .u16 .s16 .f16")) return 2;
  if (is_one_of(type, ".b32 .u32 .s32 .f32 .f16x2")) return 4;
  if (is_one_of(type, ".b64 .u64 .s64 .f64")) return 8;
  return type == ".b128" ? 16 : 0;
}

std::uint32_t value_of(std::string_view number) {
  return static_cast<std::uint32_t>(
      std::min(std::strtoull(std::string(number).c_str(), nullptr, 0), 0xFFFFULL));
}

std::vector<Tokens> operands_of(const Statement& statement) {
  std::vector<Tokens> operands;
  const Token* start = statement.operands.data();
  int depth = 0;
  for (const Token& token : statement.operands) {
    depth +=
        static_cast<int>(is_one_of(token.text, "( [ {")) - static_cast<int>(is_one_of(token.text, ") ] }"));
    if (depth == 0 && token == ",") operands.emplace_back(std::exchange(start, &token + 1), &token);
  }
  if (!statement.operands.empty()) operands.emplace_back(start, std::to_address(statement.operands.end()));
  return operands;
}

Call parse_call(const Statement& statement) {
  Call call;
  Cursor cursor(statement.operands);
  if (!cursor.take_brackets("(", ")").empty()) cursor.skip(",");
  call.target = &cursor.take();
  if (cursor.skip(",") && cursor.peek() == "(") call.arguments = cursor.take_brackets("(", ")").data();
  call.direct = cursor.done();
  return call;
}

Module::Module(std::string_view ptx) : text(ptx), tokens(tokenise(ptx)) {
  for (Cursor cursor(tokens); !cursor.done();) {
    const Token* start = cursor.position();
    if (cursor.skip(".version")) {
      cursor.take();
    } else if (cursor.skip(".target")) {
      for (cursor.take(); cursor.skip(",");) cursor.take();
      target = cursor.since(start + 1);
    } else if (cursor.skip(".address_size")) {
      address_size = &cursor.take();
    } else if (cursor.skip(".section")) {
      cursor.take_until("{");
      cursor.take_brackets("{", "}");
    } else if (cursor.skip("#")) {  // a preprocessor's line marker
      cursor.skip("line");
      while (cursor.peek().kind == Kind::number || cursor.peek().kind == Kind::string) cursor.take();
      unknown.push_back(cursor.since(start));
    } else if (!skip_line_information(cursor)) {
      take_declaration(cursor, *this);
    }
  }
  for (const Function& each : functions) {
    const Function*& known = function_names_[each.name->text];
    if (!known || !each.body.empty()) known = &each;
  }
  for (const Variable& each : variables) {
    // Of two with one name, the one that other launches can see, or that has the initialiser, matters.
    const Variable*& known = variable_names_[each.name];
    if (!known || known->space == ".shared" || contains(known->whole, ".extern")) known = &each;
  }
}

const Function* Module::function(std::string_view name) const {
  const auto found = function_names_.find(name);
  return found == function_names_.end() ? nullptr : found->second;
}

const Variable* Module::variable(std::string_view name) const {
  const auto found = variable_names_.find(name);
  return found == variable_names_.end() ? nullptr : found->second;
}

}  // namespace abreast::detail::ptx
