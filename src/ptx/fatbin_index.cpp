#include "ptx/fatbin_index.hpp"

#include <algorithm>
#include <set>

#include "ptx/reach.hpp"

namespace abreast::detail::ptx {
namespace {

// A cubin has a section named .text.<symbol> for each function.
std::set<std::string> kernels_in(const FatbinEntry& entry) {
  const std::string contents = entry.contents().value_or("");
  const std::string_view lead = entry.is_ptx ? ".entry" : ".text.";
  std::set<std::string> symbols;
  for (std::size_t at = contents.find(lead); at != std::string::npos; at = contents.find(lead, at + 1)) {
    for (const Token& name : tokenise(std::string_view(contents).substr(at + lead.size()), 1))
      symbols.emplace(name.text);
  }
  return symbols;
}

// Without the number that its function has in the file.
std::string_view unnumbered(const Token& token) {
  if (token.text.starts_with("$L__BB")) return token.text.substr(token.text.rfind('_'));
  return token.text.starts_with("__local_depot") ? "__local_depot" : token.text;
}

// Each file that uses a template has its own build of it, and static kernels may share a name by chance.
bool is_same_kernel(std::string_view symbol, const Module& one, const Module& other) {
  if (one.function(symbol) == nullptr || other.function(symbol) == nullptr) return false;
  const Reach first = reach_of(one, *one.function(symbol));
  const Reach second = reach_of(other, *other.function(symbol));
  const auto is_same = [](const auto* a, const auto* b) {
    return std::ranges::equal(a->whole, b->whole, {}, unnumbered, unnumbered);
  };
  return std::ranges::equal(first.functions, second.functions, is_same) &&
         std::ranges::equal(first.variables, second.variables, is_same);
}

// The PTX that the running code may have been made from. Empty if any of it is missing.
std::vector<const FatbinEntry*> origins_in(const Fatbin& fatbin, FatbinIndex::Architectures built_for) {
  std::set<char> built;  // none where the driver compiled the PTX itself
  for (const FatbinEntry& entry : fatbin) {
    if (!entry.is_ptx && entry.architecture == built_for.of_machine_code) built.insert(entry.variant);
  }
  std::vector<const FatbinEntry*> origins;
  for (const FatbinEntry& entry : fatbin) {
    if (entry.is_ptx && entry.architecture == built_for.of_ptx &&
        (built.empty() || built.contains(entry.variant)))
      origins.push_back(&entry);
  }
  for (const FatbinEntry* origin : origins) built.erase(origin->variant);
  return built.empty() ? origins : std::vector<const FatbinEntry*>();
}

}  // namespace

FatbinIndex::FatbinIndex(std::vector<Fatbin> fatbins) : fatbins_(std::move(fatbins)) {
  for (std::size_t number = 0; number < fatbins_.size(); ++number) {
    const Fatbin& fatbin = fatbins_[number];
    if (fatbin.empty()) continue;
    const auto with_ptx = std::ranges::find(fatbin, true, &FatbinEntry::is_ptx);
    for (const std::string& symbol : kernels_in(with_ptx != fatbin.end() ? *with_ptx : fatbin.back()))
      fatbins_by_kernel_.emplace(symbol, number);
  }
}

std::variant<FatbinIndex::Found, FatbinIndex::Missing> FatbinIndex::find(std::string_view symbol,
                                                                         Architectures built_for) const {
  std::optional<Found> found;
  std::optional<Module> parsed;
  for (auto [each, end] = fatbins_by_kernel_.equal_range(symbol); each != end; ++each) {
    const std::vector<const FatbinEntry*> origins = origins_in(fatbins_[each->second], built_for);
    if (origins.empty()) return Missing::no_ptx;
    for (const FatbinEntry* entry : origins) {
      std::optional<std::string> text = entry->contents();
      if (!text) return Missing::no_ptx;
      text->resize(std::min(text->find('\0'), text->size()));
      if (!found) {
        found = Found{*std::move(text), entry->assembler_options};
        continue;
      }
      if (!parsed) parsed.emplace(found->ptx);
      if (found->assembler_options != entry->assembler_options ||
          !is_same_kernel(symbol, *parsed, Module(*text)))
        return Missing::several_kernels_of_its_name;
    }
  }
  if (!found) return Missing::no_ptx;
  return *std::move(found);
}

}  // namespace abreast::detail::ptx
