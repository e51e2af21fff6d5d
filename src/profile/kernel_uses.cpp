#include "profile/kernel_uses.hpp"

#include <algorithm>

#include "abreast/error.hpp"
#include "compile/type_names.hpp"
#include "profile/debug_info.hpp"
#include "ptx/effects.hpp"
#include "ptx/fatbin_index.hpp"
#include "system/symbols.hpp"

namespace abreast::detail::profile {
namespace {

// Unpacking a large library's PTX would take longer than all the rest of the report.
constexpr std::size_t most_bytes_of_code = std::size_t{32} << 20;

trace::KernelUses from_types(const std::string& symbol) {
  trace::KernelUses uses;
  std::uint32_t parameter = 0;
  for (const std::string& type : split_function(demangle_symbol(symbol)).parameter_types) {
    if (type.ends_with(" const*")) uses.writes[{parameter, 0}] = false;
    uses.follows_pointers = uses.follows_pointers || type.ends_with("**") || type.ends_with("* const*");
    ++parameter;
  }
  return uses;
}

trace::KernelUses from_effects(const Effects& effects) {
  trace::KernelUses uses{.is_from_ptx = true,
                         .reads_variables = !effects.variables.empty(),
                         .follows_pointers = effects.elsewhere != Use::none || effects.is_partial};
  for (const WordEffect& word : effects.words) {
    if (word.is_address) uses.writes[{word.parameter, word.offset}] = word.use > Use::read;
  }
  uses.writes_variables =
      std::ranges::any_of(effects.variables, [](const VariableEffect& each) { return each.use > Use::read; });
  return uses;
}

void read_ptx_in(const std::string& file, int compute_capability,
                 std::map<std::string, trace::KernelUses>& kernels) {
  const std::string section = section_of(file, ".nv_fatbin", most_bytes_of_code);
  std::vector<ptx::Fatbin> fatbins = ptx::fatbins_in(section);
  std::set<int, std::greater<>> architectures;
  for (const ptx::Fatbin& fatbin : fatbins) {
    for (const ptx::FatbinEntry& entry : fatbin) {
      if (entry.is_ptx && entry.architecture <= compute_capability) architectures.insert(entry.architecture);
    }
  }
  const ptx::FatbinIndex index(std::move(fatbins));
  std::map<std::string, ptx::Module> modules;  // by their text
  for (auto& [symbol, uses] : kernels) {
    for (const int architecture : architectures) {
      if (uses.is_from_ptx) break;
      auto found = index.find(symbol, {architecture, architecture});
      auto* text = std::get_if<ptx::FatbinIndex::Found>(&found);
      if (text == nullptr) continue;
      const ptx::Module& module = modules.try_emplace(text->ptx, text->ptx).first->second;
      if (module.function(symbol) == nullptr) continue;
      if (const auto effects = ptx::effects_of(module, ptx::reach_of(module, *module.function(symbol))))
        uses = from_effects(*effects);
    }
  }
}

}  // namespace

std::map<std::string, trace::KernelUses> uses_of_kernels(const std::set<std::string>& files,
                                                         const std::set<std::string>& kernels,
                                                         int compute_capability) {
  std::map<std::string, trace::KernelUses> found;
  for (const std::string& symbol : kernels) found[symbol] = from_types(symbol);
  for (const std::string& file : files) {
    try {
      read_ptx_in(file, compute_capability, found);
    } catch (const CompileError&) {  // NOLINT(bugprone-empty-catch)
                                     // Its kernels count as having no PTX, which the report says.
    }
  }
  return found;
}

}  // namespace abreast::detail::profile
