#include "compile/batch_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "compile/batch_table.hpp"
#include "compile/type_names.hpp"
#include "compile/variable_links.hpp"

namespace abreast::detail::ptx {
namespace {

using Obstacle = std::optional<std::string>;

// None of these can tell which launch its block belongs to.
constexpr std::string_view allowed_opcodes =
    "mov ld st add mul mad fma setp bra cvt cvta shl shr and or xor not sub selp ret call "
    "abs activemask addc alloca applypriority atom bar barrier bfe bfi bfind bmsk brev brkpt brx clz cnot "
    "copysign cos cp createpolicy discard div dp2a dp4a elect ex2 exit fence fns isspacep ldmatrix ldu lg2 "
    "lop3 "
    "mad24 madc match max mbarrier membar min mma movmatrix mul24 nanosleep neg popc prefetch prefetchu prmt "
    "rcp red redux rem rsqrt sad set shf shfl sin slct sqrt stackrestore stacksave stmatrix subc szext tanh "
    "testp trap vote wgmma wmma "
    "vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 "
    "vset vset2 vset4 vshl vshr vsub vsub2 vsub4 "
    ".reg .param .local .shared .pragma .branchtargets";

constexpr std::string_view allowed_special_registers =
    "%tid %ntid %laneid %warpid %nwarpid %smid %nsmid %clock %clock_hi %clock64 "
    "%lanemask_eq %lanemask_le %lanemask_lt %lanemask_ge %lanemask_gt "
    "%globaltimer %globaltimer_lo %globaltimer_hi %reserved_smem_offset_begin %reserved_smem_offset_end "
    "%reserved_smem_offset_cap %reserved_smem_offset_0 %reserved_smem_offset_1";

constexpr std::string_view allowed_attributes = ".maxntid .reqntid .minnctapersm .maxnreg .pragma .noreturn";
constexpr std::string_view allowed_externals = "vprintf __assertfail malloc free";

constexpr const char* uses_clusters = "uses thread block clusters";
constexpr const char* uses_textures = "uses a texture or a surface";

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string function_name(const Function& function) {
  return split_function(source_name(function.name->text)).name;
}

/// The names that a function declares in any of its scopes.
class LocalNames {
 public:
  void add(Tokens declaration) {
    for (std::size_t at = 0; at < declaration.size(); ++at) {
      if (declaration[at].kind != Token::Kind::name) continue;
      const bool numbered = at + 1 < declaration.size() && declaration[at + 1] == "<";
      (numbered ? families_ : names_).insert(declaration[at].text);
    }
  }

  bool has(std::string_view name) const {
    if (names_.contains(name)) return true;
    while (!name.empty() && name.back() >= '0' && name.back() <= '9') {
      name.remove_suffix(1);
      if (families_.contains(name)) return true;
    }
    return false;
  }

 private:
  std::unordered_set<std::string_view> names_;
  std::unordered_set<std::string_view> families_;  // %r<8> declares %r0 to %r7
};

Obstacle check_opcode(const Statement& statement) {
  if (is_one_of(statement.opcode, "tex tld4 txq suld sust sured suq istypep")) return uses_textures;
  if (is_one_of(statement.opcode, "mapa getctarank clusterlaunchcontrol")) return uses_clusters;
  if (is_one_of(statement.opcode, ".callprototype .calltargets")) return "calls through a function pointer";
  for (const Token& modifier : statement.modifiers) {
    if (mentions(modifier.text, "cluster")) return uses_clusters;
    if (mentions(modifier.text, "tensor")) return "uses a tensor map";
  }
  if (is_one_of(statement.opcode, allowed_opcodes)) return std::nullopt;
  return fmt::format("uses the {} {}", statement.is_declaration() ? "directive" : "instruction",
                     statement.opcode);
}

// `rest` starts at a name that starts with %.
Obstacle check_register(Tokens rest, const LocalNames& locals) {
  const std::string_view name = rest.front().text;
  if (is_one_of(name, "%ctaid %nctaid")) {
    if (rest.size() > 1 && is_one_of(rest[1].text, ".x .y .z")) return std::nullopt;
    return fmt::format("reads {} other than by .x, .y or .z", name);
  }
  const bool declares_family = rest.size() > 1 && rest[1] == "<";
  if (declares_family || locals.has(name) || is_one_of(name, allowed_special_registers)) return std::nullopt;
  if (mentions(name, "cluster")) return uses_clusters;
  return fmt::format("reads the special register {}", name);
}

// The rewrite puts a register that holds an address in place of a parameter's or a variable's name. These
// uses allow that. One that names no space would need a generic address.
bool takes_address_as_register(const Statement& statement, std::size_t at, std::string_view spaces) {
  const bool names_its_space = std::ranges::any_of(
      statement.modifiers, [&](const Token& each) { return is_one_of(each.text, spaces); });
  if (at > 0 && statement.operands[at - 1] == "[") {
    // After the name comes "]" or an offset. PTX also has name[index], which counts in elements.
    const bool indexed = at + 1 < statement.operands.size() && statement.operands[at + 1] == "[";
    return names_its_space && !indexed;
  }
  if (at != 2 || statement.operands.size() != 3 || statement.modifiers.empty()) return false;
  if (!is_one_of(statement.modifiers.back().text, ".b64 .u64 .s64")) return false;
  return statement.opcode == "mov" ||
         (statement.opcode == "cvta" && names_its_space && !contains(statement.modifiers, ".to"));
}

Obstacle check_statement(const Module& module, const Function& function, const Statement& statement,
                         const LocalNames& locals, const VariableLinks& links) {
  if (auto obstacle = check_opcode(statement)) return obstacle;
  if (links.moves_constants() && contains(statement.modifiers, ".const") &&
      (!is_one_of(statement.opcode, "ld cvta") || contains(statement.modifiers, ".to")))
    return "asks whether an address is in constant memory";
  const Token* callee = nullptr;
  if (statement.opcode == "call") {
    const Call call = parse_call(statement);
    if (!call.direct || !module.function(call.target->text)) return "calls through a function pointer";
    callee = call.target;
  }
  if (!statement.guard.empty() && !locals.has(statement.guard.back().text)) {
    return fmt::format("reads the special register {}", statement.guard.back().text);
  }
  for (std::size_t at = 0; at < statement.operands.size(); ++at) {
    const Token& token = statement.operands[at];
    if (token.kind != Token::Kind::name || &token == callee) continue;
    if (function.is_kernel && contains(function.parameter_list, token.text) && !links.is_linked(token.text)) {
      if (takes_address_as_register(statement, at, ".param .param::entry")) continue;
      return fmt::format("uses its parameter {} in a {} that cannot be redirected", token.text,
                         statement.opcode);
    }
    if (const Variable* variable = module.variable(token.text);
        variable && links.moves(*variable) &&
        (locals.has(token.text) || !takes_address_as_register(statement, at, variable->space))) {
      return fmt::format("uses the variable {} in a {} that cannot be redirected", source_name(token.text),
                         statement.opcode);
    }
    if (token.text.starts_with('%')) {
      if (auto obstacle = check_register(statement.operands.subspan(at), locals)) return obstacle;
    }
    // An address in the twin's code would mean nothing to a kernel of the original module.
    const Function* named = module.function(token.text);
    if (named && !contains(function.parameter_list, token.text)) {
      return fmt::format("takes the address of the function {}", function_name(*named));
    }
  }
  return std::nullopt;
}

Obstacle check_body(const Module& module, const Function& function, const VariableLinks& links) {
  LocalNames locals;
  for (const Statement& statement : function.statements) {
    if (statement.is_declaration()) locals.add(statement.operands);
  }
  for (const KernelParameter& parameter : function.parameters) {
    if (locals.has(parameter.name))
      return fmt::format("declares a second {} beside its parameter", parameter.name);
  }
  locals.add(function.heading);
  for (const Statement& statement : function.statements) {
    if (auto obstacle = check_statement(module, function, statement, locals, links)) return obstacle;
  }
  return std::nullopt;
}

Obstacle check_heading(const Function& function) {
  const std::string_view name = function.name->text;
  if (function.body.empty() && !is_one_of(name, allowed_externals)) {
    if (mentions(name, "Launch") || mentions(name, "GetParameterBuffer"))
      return "launches kernels from the device";
    return fmt::format("calls {}, which is not defined in its PTX", function_name(function));
  }
  for (const Token& token : function.attributes) {
    if (token.kind != Token::Kind::dotted || is_one_of(token.text, allowed_attributes)) continue;
    return mentions(token.text, "cluster") ? uses_clusters : fmt::format("has the attribute {}", token.text);
  }
  for (const KernelParameter& parameter : function.parameters) {
    if (parameter.is_opaque)
      return fmt::format("has the parameter {}, which is not plain data", parameter.name);
    if (parameter.alignment > alignof(BatchHeader)) {
      return fmt::format("has a parameter aligned to {} bytes", parameter.alignment);
    }
  }
  return std::nullopt;
}

Obstacle check_variable(const Module& module, const Variable& variable, const VariableLinks& links) {
  for (const Token& token : variable.whole) {
    if (is_one_of(token.text, ".tex .texref .surfref .samplerref")) return uses_textures;
  }
  const bool is_linked = links.is_linked(variable.name);
  for (const Token& token : variable.whole) {
    // The original's variables may point to each other, unless by an address in its constant bank.
    const Variable* other = token.kind == Token::Kind::name ? module.variable(token.text) : nullptr;
    if (other && other->whole.data() != variable.whole.data() && links.moves(*other) &&
        (!is_linked || (other->space == ".const" && (&token)[-1] != "(")))
      return fmt::format("has a table with the address of the variable {}", source_name(other->name));
    if (const Function* named = module.function(token.text)) {
      return fmt::format("takes the address of the function {}", function_name(*named));
    }
  }
  return std::nullopt;
}

Obstacle check_module(const Module& module) {
  if (!module.has_64_bit_addresses()) return "has 32-bit addresses";
  if (contains(module.target, "debug")) return "was compiled for debugging (-G)";
  if (mentions(module.text, batch_prefix)) return fmt::format("has a name that starts with {}", batch_prefix);
  if (module.unknown.empty()) return std::nullopt;
  return fmt::format("is in a module that uses the directive {}", module.unknown.front().front().text);
}

}  // namespace

std::optional<std::string> obstacle_to_batching(const Module& module, const Reach& reach) {
  if (auto obstacle = check_module(module)) return obstacle;
  if (synchronises_grid(reach)) return "synchronises its whole grid";
  for (const Function* function : reach.functions) {
    if (auto obstacle = check_heading(*function)) return obstacle;
  }
  const VariableLinks links(reach);
  for (const Variable* variable : reach.variables) {
    if (auto obstacle = check_variable(module, *variable, links)) return obstacle;
  }
  for (const Function* function : reach.functions) {
    if (auto obstacle = check_body(module, *function, links)) return obstacle;
  }
  return std::nullopt;
}

}  // namespace abreast::detail::ptx
