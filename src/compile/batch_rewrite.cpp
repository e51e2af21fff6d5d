#include "compile/batch_rewrite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <set>
#include <unordered_set>

#include "compile/batch_rules.hpp"
#include "compile/variable_links.hpp"

namespace abreast::detail::ptx {
namespace {

// Leaves the address of the block's record in `record`, and the member's own block index and grid size in
// ctaid_x to nctaid_z. Every branch depends on the block alone, hence .uni.
//
// The search keeps the member within [member, member + count): the last whose first block is not past this
// one.
constexpr std::string_view prologue = R"(
  .reg .pred {r}test;
  .reg .b32 {r}block, {r}count, {r}each, {r}member, {r}half, {r}middle, {r}first, {r}rows, {r}row;
  .reg .b32 {r}ctaid_x, {r}ctaid_y, {r}ctaid_z, {r}nctaid_x, {r}nctaid_y, {r}nctaid_z;
  .reg .b64 {r}records, {r}record;
  mov.u64 {r}records, {table};
  add.u64 {r}records, {r}records, {header_size};
  mov.u32 {r}block, %ctaid.x;
  ld.param.u32 {r}each, [{table}+{blocks_each}];
  setp.eq.u32 {r}test, {r}each, 0;
  @{r}test bra.uni {label}search;
  div.u32 {r}member, {r}block, {r}each;
  bra.uni {label}found;
{label}search:
  ld.param.u32 {r}count, [{table}+{members}];
  mov.u32 {r}member, 0;
{label}halve:
  shr.u32 {r}half, {r}count, 1;
  add.u32 {r}middle, {r}member, {r}half;
  mad.wide.u32 {r}record, {r}middle, {record_size}, {r}records;
  ld.param.u32 {r}first, [{r}record+{first_block}];
  setp.le.u32 {r}test, {r}first, {r}block;
  selp.b32 {r}member, {r}middle, {r}member, {r}test;
  sub.u32 {r}count, {r}count, {r}half;
  setp.gt.u32 {r}test, {r}count, 1;
  @{r}test bra.uni {label}halve;
{label}found:
  mad.wide.u32 {r}record, {r}member, {record_size}, {r}records;
  ld.param.u32 {r}first, [{r}record+{first_block}];
  ld.param.u32 {r}nctaid_x, [{r}record+{x}];
  ld.param.u16 {r}nctaid_y, [{r}record+{y}];
  ld.param.u16 {r}nctaid_z, [{r}record+{z}];
  sub.u32 {r}ctaid_x, {r}block, {r}first;
  mov.u32 {r}ctaid_y, 0;
  mov.u32 {r}ctaid_z, 0;
  setp.lt.u32 {r}test, {r}ctaid_x, {r}nctaid_x;
  @{r}test bra.uni {label}placed;
  div.u32 {r}rows, {r}ctaid_x, {r}nctaid_x;
  mul.lo.u32 {r}row, {r}rows, {r}nctaid_x;
  sub.u32 {r}ctaid_x, {r}ctaid_x, {r}row;
  div.u32 {r}ctaid_z, {r}rows, {r}nctaid_y;
  mul.lo.u32 {r}row, {r}ctaid_z, {r}nctaid_y;
  sub.u32 {r}ctaid_y, {r}rows, {r}row;
{label}placed:
)";

std::string table_name() { return fmt::format("{}table", batch_prefix); }
std::string parameter_register(std::size_t index) {
  return fmt::format("%{}argument_{}", batch_prefix, index);
}

bool is_grid_register(const Token& token) { return token == "%ctaid" || token == "%nctaid"; }

// For "%ctaid" followed by ".x".
std::string grid_register(const Token* token) {
  return fmt::format("%{}{}_{}", batch_prefix, token[0].text.substr(1), token[1].text.substr(1));
}

std::string prologue_for(const Function& kernel, const BatchLayout& layout) {
  using fmt::arg;
  const std::size_t grid = layout.grid_offset;
  std::string text = fmt::format(
      fmt::runtime(prologue), arg("r", fmt::format("%{}", batch_prefix)),
      arg("label", fmt::format("${}", batch_prefix)), arg("table", table_name()),
      arg("header_size", sizeof(BatchHeader)), arg("members", offsetof(BatchHeader, members)),
      arg("blocks_each", offsetof(BatchHeader, blocks_each)), arg("record_size", layout.record_size),
      arg("first_block", grid + offsetof(BatchGrid, first_block)), arg("x", grid + offsetof(BatchGrid, x)),
      arg("y", grid + offsetof(BatchGrid, y)), arg("z", grid + offsetof(BatchGrid, z)));
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    text += fmt::format("  .reg .b64 {0};\n  add.u64 {0}, %{1}record, {2};\n", parameter_register(index),
                        batch_prefix, kernel.parameters[index].offset);
  }
  return text;
}

/// The device functions that read the grid or call one that does, and the registers that they are all passed.
struct GridReaders {
  std::unordered_set<std::string_view> functions;
  std::set<std::string> registers;
};

GridReaders find_grid_readers(const Reach& reach) {
  GridReaders readers;
  for (std::size_t known = SIZE_MAX; known != readers.functions.size();) {
    known = readers.functions.size();
    for (const Function* function : std::span(reach.functions).subspan(1)) {
      for (const Statement& statement : function->statements) {
        bool reads =
            statement.opcode == "call" && readers.functions.contains(parse_call(statement).target->text);
        for (const Token& token : statement.operands) {
          if (!is_grid_register(token)) continue;
          readers.registers.insert(grid_register(&token));
          reads = true;
        }
        if (reads) readers.functions.insert(function->name->text);
      }
    }
  }
  return readers;
}

// Puts `items` first in the list that starts at the bracket `open`.
void prepend(Edits& edits, const Token* open, const std::string& items) {
  edits.insert_after(*open, open[1] == ")" ? items : items + ", ");
}

void add_grid_parameters(Edits& edits, const Function& function, const GridReaders& readers) {
  const std::string parameters = fmt::format(".reg .b32 {}", fmt::join(readers.registers, ", .reg .b32 "));
  if (function.parameter_list.empty()) {
    edits.insert_after(*function.name, "(" + parameters + ")");
  } else {
    prepend(edits, function.parameter_list.data(), parameters);
  }
}

void add_grid_arguments(Edits& edits, const Call& call, const GridReaders& readers) {
  const std::string arguments = fmt::format("{}", fmt::join(readers.registers, ", "));
  if (call.arguments) {
    prepend(edits, call.arguments, arguments);
  } else {
    edits.insert_after(*call.target, ", (" + arguments + ")");
  }
}

void rewrite_body(Edits& edits, const Function& function, const GridReaders& readers) {
  for (const Statement& statement : function.statements) {
    if (statement.opcode == "call") {
      const Call call = parse_call(statement);
      if (readers.functions.contains(call.target->text)) add_grid_arguments(edits, call, readers);
    }
    for (const Token& token : statement.operands) {
      if (is_grid_register(token)) edits.replace({&token, 2}, grid_register(&token));
      const auto parameter = std::ranges::find(function.parameters, token.text, &KernelParameter::name);
      if (parameter == function.parameters.end()) continue;
      edits.replace(token,
                    parameter_register(static_cast<std::size_t>(parameter - function.parameters.begin())));
    }
  }
}

void keep_private_variables(Edits& edits, const Module& module, const Reach& reach,
                            const VariableLinks& links) {
  std::unordered_set<const Token*> settled;  // by declaration, since one may hold several variables
  for (const Variable* variable : reach.variables) {
    if (!links.is_linked(variable->name) && settled.insert(variable->whole.data()).second)
      links.rewrite(edits, *variable);
  }
  for (const Variable& variable : module.variables) {
    if (!variable.in_function && settled.insert(variable.whole.data()).second)
      edits.replace(variable.whole, "");
  }
}

}  // namespace

BatchLayout layout_for(const Function& kernel) {
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  for (const KernelParameter& parameter : kernel.parameters) {
    size = parameter.offset + parameter.size;
    alignment = std::max(alignment, parameter.alignment);
  }
  return batch_layout(size, alignment);
}

std::string rewrite_for_batching(const Module& module, const Reach& reach, const BatchLayout& layout) {
  const Function& kernel = *reach.functions.front();
  const GridReaders readers = find_grid_readers(reach);
  const std::unordered_set<const Function*> reached(reach.functions.begin(), reach.functions.end());
  const VariableLinks links(reach);
  Edits edits;
  edits.insert_after(*module.address_size, declare_links(links.size()));
  keep_private_variables(edits, module, reach, links);
  for (const Function& function : module.functions) {
    const std::string_view name = function.name->text;
    if (&function == &kernel) {
      edits.replace(kernel.heading, fmt::format(".visible .entry {}(.param .align {} .b8 {}[{}])", name,
                                                alignof(BatchHeader), table_name(), layout.table_size));
      edits.insert_after(kernel.body.front(), prologue_for(kernel, layout));
    } else if (function.is_kernel || !reached.contains(module.function(name))) {
      edits.replace(function.whole, "");
      continue;
    } else if (readers.functions.contains(name)) {
      add_grid_parameters(edits, function, readers);
    }
    rewrite_body(edits, function, readers);
    links.rewrite(edits, function, true);
  }
  return edits.apply(module.text);
}

}  // namespace abreast::detail::ptx
