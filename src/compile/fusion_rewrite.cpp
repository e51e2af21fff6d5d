#include "compile/fusion_rewrite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <unordered_set>

#include "compile/batch_rules.hpp"
#include "compile/ptx_versions.hpp"
#include "compile/variable_links.hpp"

namespace abreast::detail::ptx {
namespace {

// The first with more than 4,096 bytes of parameters.
constexpr Version least_version{8, 1};

// The next record's stage is loaded before this one runs, which hides a miss in the constant cache. The
// barrier also makes the block's writes visible to it.
constexpr std::string_view skeleton = R"(
.visible .entry {symbol}(.param .align {alignment} .b8 {p}table[{table_size}])
.maxntid {x}, {y}, {z}
{{
  .reg .pred %{p}test;
  .reg .b32 %{p}index, %{p}stage, %{p}coming;
  .reg .b64 %{p}start, %{p}record;
  mov.u64 %{p}start, {p}table;
  mov.u32 %{p}index, %ctaid.x;
  mad.wide.u32 %{p}record, %{p}index, 2, %{p}start;
  ld.param.u16 %{p}index, [%{p}record];
  mad.wide.u32 %{p}record, %{p}index, 1, %{p}start;
  ld.param.u16 %{p}stage, [%{p}record+{stage_offset}];
  sub.u32 %{p}stage, %{p}stage, {starts_a_chain};
${p}next:
  ld.param.u16 %{p}coming, [%{p}record+{coming_offset}];
{choice}{stages}
${p}done:
  bar.sync 0;
  add.u64 %{p}record, %{p}record, {record_size};
  mov.u32 %{p}stage, %{p}coming;
  setp.lt.u32 %{p}test, %{p}stage, {starts_a_chain};
  @%{p}test bra.uni ${p}next;
  ret;
}}
)";

std::uint32_t along(Dim3 size, const Token& axis) {
  return axis == ".x" ? size.x : axis == ".y" ? size.y : size.z;
}

/// One stage's kernel as a block of the fused one, and what it needs around that.
class StageText {
 public:
  StageText(std::string_view text, const Fusion& fusion, std::size_t number, std::size_t first_link)
      : module_(text),
        stage_(fusion.stages()[number]),
        kernel_(*module_.function(stage_.kernel->description.symbol)),
        reach_(reach_of(module_, kernel_)),
        links_(reach_, first_link),
        prefix_(fmt::format("{}{}_", batch_prefix, number)) {
    find_declarations();
    for (const auto& [start, whole] : declarations_) rename(whole.heading);
    edits_.insert_after(kernel_.body.front(), opening(fusion.block()));
    for (const Function* function : reach_.functions) rewrite(*function);
  }

  std::size_t links() const { return links_.size(); }
  std::string_view target() const { return module_.target.front().text; }
  std::string body() { return edits_.apply(kernel_.body); }

  /// `externals` are those that other stages have declared.
  std::string declarations(std::set<std::string>& externals) {
    std::string text;
    for (const auto& [start, each] : declarations_) {
      if (each.external.empty() || externals.emplace(each.external).second)
        text += edits_.apply(each.whole) + "\n";
    }
    return text;
  }

 private:
  struct Declaration {
    Tokens whole;
    Tokens heading;
    std::string_view external{};
  };

  void find_declarations() {
    const std::unordered_set<const Function*> reached(reach_.functions.begin(), reach_.functions.end());
    for (const Function& each : module_.functions) {
      const Function* defined = module_.function(each.name->text);
      if (each.is_kernel || !reached.contains(defined)) continue;
      declarations_[each.whole.data()] = {each.whole, each.heading,
                                          defined->body.empty() ? each.name->text : ""};
      if (!defined->body.empty()) own_names_.insert(each.name->text);
    }
    for (const Variable* variable : reach_.variables) {
      if (links_.is_linked(variable->name)) continue;
      own_names_.insert(variable->name);
      if (declarations_.try_emplace(variable->whole.data(), Declaration{variable->whole, variable->whole})
              .second)
        links_.rewrite(edits_, *variable);
    }
  }

  void rename(Tokens tokens) {
    for (const Token& token : tokens) {
      if (own_names_.contains(token.text) && !is_parameter(token))
        edits_.replace(token, prefix_ + std::string(token.text));
    }
  }

  bool is_parameter(const Token& token) const {
    return kernel_.body.data() <= &token && &token <= &kernel_.body.back() &&
           std::ranges::count(kernel_.parameters, token.text, &KernelParameter::name) != 0;
  }

  // Spare threads go straight to the barrier.
  std::string opening(Dim3 fused_block) const {
    std::string text = "\n";
    for (const auto& [axis, own, all] :
         {std::tuple('x', stage_.block.x, fused_block.x), std::tuple('y', stage_.block.y, fused_block.y),
          std::tuple('z', stage_.block.z, fused_block.z)}) {
      if (own == all) continue;
      text += fmt::format(
          "  mov.u32 %{0}index, %tid.{1};\n  setp.ge.u32 %{0}test, %{0}index, {2};\n  @%{0}test bra "
          "${0}done;\n",
          batch_prefix, axis, own);
    }
    for (const KernelParameter& parameter : kernel_.parameters) {
      text += fmt::format("  .reg .b64 {0};\n  add.u64 {0}, %{1}record, {2};\n", register_for(parameter),
                          batch_prefix, parameter.offset);
    }
    return text;
  }

  std::string register_for(const KernelParameter& parameter) const {
    return fmt::format("%{}argument_{}", prefix_, &parameter - kernel_.parameters.data());
  }

  void rewrite(const Function& function) {
    links_.rewrite(edits_, function, false);
    for (const Tokens line : function.line_numbers) edits_.replace(line, "");
    for (const Statement& statement : function.statements) {
      const Token& opcode = statement.modifiers.data()[-1];
      if (function.is_kernel && is_one_of(opcode.text, "ret exit")) {
        edits_.replace({&opcode, 1 + statement.modifiers.size()}, fmt::format("bra ${}done", batch_prefix));
        continue;
      }
      // These two take the memory to be unchanged since the launch began.
      if (opcode == "ldu") edits_.replace(opcode, "ld");
      for (const Token& modifier : statement.modifiers) {
        if (modifier == ".nc") edits_.replace(modifier, "");
      }
      rename(statement.operands);
      for (const Token& token : statement.operands) rewrite_operand(token);
    }
  }

  void rewrite_operand(const Token& token) {
    if (token == "%ntid") edits_.replace({&token, 2}, std::to_string(along(stage_.block, (&token)[1])));
    if (token == "%ctaid" || token == "%nctaid") edits_.replace({&token, 2}, token == "%ctaid" ? "0" : "1");
    if (is_parameter(token))
      edits_.replace(
          token, register_for(*std::ranges::find(kernel_.parameters, token.text, &KernelParameter::name)));
  }

  Module module_;
  Fusion::Stage stage_;
  const Function& kernel_;
  Reach reach_;
  VariableLinks links_;
  std::string prefix_;
  std::map<const Token*, Declaration> declarations_;  // in the order of the text
  std::unordered_set<std::string_view> own_names_;    // which another stage's module may have too
  Edits edits_;
};

// sm_100 is after sm_90a, which is after sm_90.
std::pair<long, std::string> rank_of_target(std::string_view target) {
  const std::string name(target);
  return {std::strtol(name.c_str() + name.find('_') + 1, nullptr, 10), name};
}

}  // namespace

std::string symbol_of(const Fusion& fusion) {
  std::string symbol = "abreast_fused";
  for (const auto& [kernel, block] : fusion.stages()) {
    std::string name = kernel->name();
    std::ranges::replace_if(
        name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
    symbol += fmt::format("${}${}x{}x{}", name, block.x, block.y, block.z);
  }
  return symbol;
}

std::string rewrite_for_fusion(const Fusion& fusion, std::span<const std::string_view> texts) {
  Version version = least_version;
  std::pair<long, std::string> target;
  std::size_t links = 0;
  std::set<std::string> externals;
  std::string declarations;
  std::string choice;
  std::string stages;
  for (std::size_t number = 0; number < texts.size(); ++number) {
    StageText stage(texts[number], fusion, number, links);
    version = std::max(version, version_of(texts[number]));
    target = std::max(target, rank_of_target(stage.target()));
    links += stage.links();
    declarations += stage.declarations(externals);
    if (number != 0)
      choice += fmt::format("  setp.eq.u32 %{0}test, %{0}stage, {1};\n  @%{0}test bra.uni ${0}stage_{1};\n",
                            batch_prefix, number);
    stages += fmt::format("${0}stage_{1}:\n{2}\n  bra ${0}done;\n", batch_prefix, number, stage.body());
  }

  using fmt::arg;
  const FusedLayout layout = fusion.layout();
  const Dim3 block = fusion.block();
  return fmt::format(".version {}.{}\n.target {}\n.address_size 64\n{}{}", version.major, version.minor,
                     target.second, declare_links(links), declarations) +
         fmt::format(fmt::runtime(skeleton), arg("symbol", symbol_of(fusion)), arg("p", batch_prefix),
                     arg("alignment", FusedLayout::alignment), arg("table_size", FusedLayout::table_size),
                     arg("x", block.x), arg("y", block.y), arg("z", block.z),
                     arg("stage_offset", layout.stage_offset), arg("record_size", layout.record_size),
                     arg("coming_offset", layout.record_size + layout.stage_offset),
                     arg("starts_a_chain", FusedLayout::starts_a_chain), arg("choice", choice),
                     arg("stages", stages));
}

}  // namespace abreast::detail::ptx
