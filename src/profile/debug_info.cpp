#include "profile/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <memory>

namespace abreast::detail::profile {
namespace {

std::uint32_t checksum_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 16> chunk{};
  uLong sum = 0;
  while (file.read(chunk.data(), chunk.size()).gcount() > 0)
    sum = crc32(sum, reinterpret_cast<const Bytef*>(chunk.data()), static_cast<uInt>(file.gcount()));
  return static_cast<std::uint32_t>(sum);
}

// By build ID, and then by .gnu_debuglink. libdw's standard search would go on to ask a debuginfod server.
int open_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base, const char* file,
                    const char* link, GElf_Word checksum, char** found) {
  const int descriptor = dwfl_build_id_find_debuginfo(module, data, name, base, file, link, checksum, found);
  if (descriptor >= 0 || link == nullptr || checksum == 0) return descriptor;
  std::error_code gone;
  const std::filesystem::path folder = std::filesystem::canonical(file, gone).parent_path();
  for (const auto& place : {folder, folder / ".debug", "/usr/lib/debug" / folder.relative_path()}) {
    if (checksum_of(place / link) == checksum) return open((place / link).c_str(), O_RDONLY | O_CLOEXEC);
  }
  return -1;
}

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

Dwarf_Word number_in(Dwarf_Die& entry, unsigned key) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, key, &attribute), &number);
  return number;
}

std::string name_of_function(Dwarf_Die& function, const std::string& elf_symbol = "") {
  for (const unsigned key : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    Dwarf_Attribute attribute;
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&function, key, &attribute))) return name;
  }
  return elf_symbol.starts_with("_Z") ? elf_symbol : or_empty(dwarf_diename(&function));
}

// Adds the functions that are inlined at the address, and gives each caller the line of its call.
void add_inlined(Dwarf_Die scope, Dwarf_Addr address, Dwarf_Files* files,
                 std::vector<Symbol>& outermost_first) {
  for (int end = dwarf_child(&scope, &scope); end == 0;) {
    const bool holds_it = dwarf_haspc(&scope, address) == 1;
    if (holds_it && dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
      Symbol& caller = outermost_first.back();
      caller.file = or_empty(dwarf_filesrc(files, number_in(scope, DW_AT_call_file), nullptr, nullptr));
      caller.line = static_cast<int>(number_in(scope, DW_AT_call_line));
      outermost_first.push_back({name_of_function(scope), "", 0});
    }
    end = holds_it ? dwarf_child(&scope, &scope) : dwarf_siblingof(&scope, &scope);
  }
}

// Not by dwarf_getscopes, which misses lambdas, and functions that clang puts inside their namespaces.
std::vector<Dwarf_Die> functions_in(Dwarf_Die& unit) {
  std::vector<Dwarf_Die> functions;
  const auto keep = [](Dwarf_Die* function, void* kept) -> int {
    // The linker leaves those that it has discarded at address 0.
    Dwarf_Addr start = 0;
    if (dwarf_lowpc(function, &start) == 0 ? start != 0 : dwarf_hasattr(function, DW_AT_ranges) != 0)
      static_cast<decltype(functions)*>(kept)->push_back(*function);
    return DWARF_CB_OK;
  };
  dwarf_getfuncs(&unit, keep, &functions, 0);
  return functions;
}

// `symbols` holds the one from the symbol table, and is left so where the unit does not know the address.
void add_lines(Dwarf_Die& unit, std::vector<Dwarf_Die>& functions, Dwarf_Addr address,
               std::vector<Symbol>& symbols) {
  Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
  if (line == nullptr) return;
  const auto function =
      std::ranges::find_if(functions, [&](Dwarf_Die& each) { return dwarf_haspc(&each, address) == 1; });
  Dwarf_Files* files = nullptr;
  if (function != functions.end() && dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    symbols.back().function = name_of_function(*function, symbols.back().function);
    add_inlined(*function, address, files, symbols);
  }
  symbols.back().file = or_empty(dwarf_linesrc(line, nullptr, nullptr));
  dwarf_lineno(line, &symbols.back().line);
  std::ranges::reverse(symbols);
}

// The module lasts as long as this, and is null where the file cannot be read.
struct OpenFile {
  explicit OpenFile(const std::string& file)
      : module(session ? dwfl_report_elf(session.get(), file.c_str(), file.c_str(), -1, 0, true) : nullptr) {
    if (module != nullptr) dwfl_report_end(session.get(), nullptr, nullptr);
  }

  static constexpr Dwfl_Callbacks callbacks{nullptr, open_debug_file, nullptr, nullptr};
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session{dwfl_begin(&callbacks), dwfl_end};
  Dwfl_Module* module;
};

}  // namespace

std::string section_of(const std::string& file, std::string_view name, std::size_t most) {
  const OpenFile open(file);
  Dwarf_Addr bias = 0;
  Elf* const elf = open.module != nullptr ? dwfl_module_getelf(open.module, &bias) : nullptr;
  std::size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf, &names) != 0) return "";
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_size > most ||
        or_empty(elf_strptr(elf, names, header.sh_name)) != name)
      continue;
    const Elf_Data* data = elf_rawdata(section, nullptr);
    if (data != nullptr && data->d_buf != nullptr)
      return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return "";
}

std::map<std::uint64_t, std::vector<Symbol>> symbols_at(const std::string& file,
                                                        const std::set<std::uint64_t>& addresses) {
  const OpenFile open(file);
  Dwfl_Module* const module = open.module;
  if (module == nullptr) return {};

  std::map<std::uint64_t, std::vector<Symbol>> found;
  for (const std::uint64_t address : addresses) {
    if (const char* name = dwfl_module_addrname(module, address)) found[address] = {{name, "", 0}};
  }
  // Unit by unit, since clang writes no index of their addresses.
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    std::vector<Dwarf_Die> functions;
    for (const std::uint64_t address : addresses) {
      if (dwarf_haspc(unit, address - bias) != 1) continue;
      if (functions.empty()) functions = functions_in(*unit);
      std::vector<Symbol>& symbols = found.try_emplace(address, 1).first->second;
      if (symbols.back().line == 0 && symbols.size() == 1)
        add_lines(*unit, functions, address - bias, symbols);
    }
  }
  return found;
}

}  // namespace abreast::detail::profile
