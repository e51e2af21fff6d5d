#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/tokens.hpp"

namespace abreast::detail::ptx {

/// An instruction or a declaration in a function's body. Labels and line numbers are kept apart.
struct Statement {
  Tokens guard;             // @!%p1
  std::string_view opcode;  // "ld", or a declaration's ".reg"
  Tokens modifiers;         // .param .u64
  Tokens operands;          // the rest, without the semicolon
  // Since the statement before it, so many blocks have ended, and then so many have begun.
  std::uint32_t blocks_ended = 0;
  std::uint32_t blocks_begun = 0;

  bool is_declaration() const { return opcode.starts_with('.'); }
};

/// Without the commas between them.
std::vector<Tokens> operands_of(const Statement& statement);

/// The parts of `call (results), target, (arguments), prototype`.
struct Call {
  const Token* target = nullptr;
  const Token* arguments = nullptr;  // their opening bracket, where there is one
  bool direct = false;
};
Call parse_call(const Statement& statement);

/// Of ".u32" and the like. 0 for anything but a fundamental type.
std::uint32_t type_size(std::string_view type);

/// Capped, so that sums and products of two cannot wrap. No kernel's arguments come near.
std::uint32_t value_of(std::string_view number);

struct KernelParameter {
  std::string_view name;
  std::string_view type;  // ".u64"; of one element, for an array
  bool is_array = false;
  bool is_opaque = false;  // the driver fills it in or changes it: a .texref, a pointer to .shared
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  std::uint32_t offset = 0;
};

struct Label {
  std::string_view name;
  std::size_t statement = 0;  // the next one, which may be past the last
};

/// A kernel or a device function: its definition, or a prototype.
struct Function {
  Tokens whole;
  const Token* name = nullptr;
  bool is_kernel = false;
  Tokens heading;         // up to the end of the parameter list
  Tokens result_list;     // with its brackets
  Tokens parameter_list;  // with its brackets; empty where it has none
  Tokens attributes;      // .maxntid 256
  Tokens body;            // with its braces; empty for a prototype
  std::vector<Statement> statements;
  std::vector<Label> labels;
  std::vector<Tokens> line_numbers;
  std::vector<KernelParameter> parameters;  // of a kernel
};

struct Variable {
  Tokens whole;  // shared by the variables of one declaration
  std::string name;
  std::string_view space;  // ".global"
  bool in_function = false;
};

/// The outline of a PTX text, which must outlive it. It takes no view on what instructions mean.
class Module {
 public:
  /// Throws CompileError where brackets or statements do not end.
  explicit Module(std::string_view ptx);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// The definition where there is one, else the prototype, else null.
  const Function* function(std::string_view name) const;
  const Variable* variable(std::string_view name) const;

  bool has_64_bit_addresses() const { return address_size != nullptr && *address_size == "64"; }

  std::string_view text;
  std::vector<Token> tokens;
  Tokens target;                        // sm_90 , debug
  const Token* address_size = nullptr;  // the last of the directives that must come first
  std::vector<Function> functions;
  std::vector<Variable> variables;
  std::vector<Tokens> unknown;  // statements outside functions that are none of the above

 private:
  std::unordered_map<std::string_view, const Function*> function_names_;
  std::unordered_map<std::string_view, const Variable*> variable_names_;
};

}  // namespace abreast::detail::ptx
