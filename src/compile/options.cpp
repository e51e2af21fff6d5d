#include "compile/options.hpp"

#include <algorithm>

#include "abreast/error.hpp"
#include "ptx/tokens.hpp"
#include "system/programs.hpp"

namespace abreast::detail {
namespace {

using ptx::is_one_of;

constexpr std::string_view names_with_values =
    "I include-path include pre-include D define-macro U undefine-macro Xptxas ptxas-options arch "
    "gpu-architecture maxrregcount fmad std rdc relocatable-device-code Ofc Ofast-compile";

struct Option {
  std::string name;  // without its dashes
  std::string value;
};

Option split(const std::string& text) {
  const std::size_t start = std::min(text.find_first_not_of('-'), text.size());
  const bool value_is_attached = text.starts_with("-I");
  const std::size_t end = value_is_attached ? 2 : std::min(text.find_first_of("= ", start), text.size());
  return {text.substr(start, end - start),
          text.substr(std::min(text.find_first_not_of("= ", end), text.size()))};
}

void add_assembler_options(std::string_view list, std::vector<std::string>& link) {
  while (!list.empty()) {
    const std::size_t end = std::min(list.find_first_of(", "), list.size());
    if (end > 0) link.push_back("-Xptxas=" + std::string(list.substr(0, end)));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
}

void note(const Option& option, Options& options) {
  const auto& [name, value] = option;
  if (is_one_of(name, "I include-path")) options.include_folders.emplace_back(value);
  if (is_one_of(name, "include pre-include")) options.pre_includes.push_back(value);
  if (is_one_of(name, "dc device-c")) options.relocatable = true;
  if (is_one_of(name, "rdc relocatable-device-code")) options.relocatable = value != "false";
  if (is_one_of(name, "lineinfo generate-line-info")) options.link.emplace_back("-lineinfo");
  if (is_one_of(name, "G device-debug")) options.link.emplace_back("-g");
  if (is_one_of(name, "Ofc Ofast-compile")) options.link.push_back("-Xptxas=--Ofast-compile=" + value);
  if (is_one_of(name, "Xptxas ptxas-options")) add_assembler_options(value, options.link);
  if (name == "maxrregcount") options.link.push_back("-maxrregcount=" + value);
  if (name == "fmad") options.link.push_back("-Xptxas=--fmad=" + value);
}

}  // namespace

// Those that can change a kernel's results or its largest block.
std::vector<std::string> read_assembler_options(std::string_view text) {
  std::vector<std::string> words = split_text(std::string(text), ' ');
  std::vector<std::string> link;
  for (std::size_t at = 0; at < words.size(); ++at) {
    Option option = split(words[at]);
    if (option.value.empty() && at + 1 < words.size()) option.value = words[at + 1];
    if (option.name == "maxrregcount") link.push_back("-maxrregcount=" + option.value);
    if (option.name == "fmad" && option.value == "false") link.emplace_back("-Xptxas=--fmad=false");
    if (is_one_of(option.name,
                  "dlcm dscm flcm fscm def-load-cache def-store-cache force-load-cache force-store-cache"))
      link.push_back("-Xptxas=" + std::string(option.name.size() == 4 ? "-" : "--") + option.name + "=" +
                     option.value);
    if (option.name == "O0" || (is_one_of(option.name, "O opt-level") && option.value == "0"))
      link.emplace_back("-Xptxas=-O0");
  }
  return link;
}

Options read_options(std::span<const std::string> given) {
  Options options;
  for (std::size_t at = 0; at < given.size(); ++at) {
    std::string text = given[at];
    Option option = split(text);
    if (option.value.empty() && is_one_of(option.name, names_with_values) && at + 1 < given.size()) {
      option.value = given[++at];
      text += (option.name.size() == 1 ? "" : "=") + option.value;
    }
    if (is_one_of(option.name, "dlto dlink-time-opt optix-ir")) {
      throw CompileError("The option " + text + " makes no code that can be launched. Leave it out.");
    }
    if (is_one_of(option.name, "arch gpu-architecture")) {
      options.architecture = option.value.substr(option.value.find('_') + 1);
    } else {
      note(option, options);
      options.nvrtc.push_back(option.name == "I" ? "-I" + option.value : text);
    }
  }
  return options;
}

}  // namespace abreast::detail
