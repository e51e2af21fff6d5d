#include "profile/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "profile/debug_info.hpp"
#include "system/symbols.hpp"

namespace abreast::detail::profile {
namespace {

// With the functions inlined there, the innermost first.
using Symbols = std::map<trace::Frame, std::vector<Symbol>>;

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool is_library_file(std::string_view path) {
  return starts_with_any(last_part(path),
                         {"ld-linux",    "libc.so",   "libc-",    "libstdc++", "libgcc",      "libpthread",
                          "libgomp",     "libffi",    "libasan",  "libtsan",   "libcuda",     "libcupti",
                          "libcublas",   "libcudnn",  "libcufft", "libcurand", "libcusolver", "libcusparse",
                          "libcutensor", "libnv",     "libnccl",  "libmpi",    "libtorch",    "libc10",
                          "libjulia",    "libpython", "python3",  "libabreast"}) ||
         path.ends_with("/julia/sys.so") || path.ends_with("/bin/julia") ||
         path.find("/abreast/_core.") != std::string_view::npos;
}

// "ns::step", from "void ns::step<float>(float*) const".
std::string qualified_name(std::string_view demangled) {
  std::string name;
  int depth = 0;
  for (const char c : demangled) {
    if (c == '<' || c == '(' || c == '[') ++depth;
    if (depth == 0) name += c;
    if (c == '>' || c == ')' || c == ']') depth = std::max(0, depth - 1);
  }
  name = name.substr(0, name.find("::{lambda"));
  while (name.ends_with(' ') || name.ends_with(" const")) name.erase(name.rfind(' '));
  name.erase(0, name.rfind(' ') + 1);
  for (std::size_t at = 0; (at = name.find("::::")) != std::string::npos;) name.erase(at, 2);
  return name.starts_with("::") ? name.substr(2) : name;
}

// CUDA's runtime and the header-only libraries are inside the user's own file.
bool is_library_code(std::string_view function, std::string_view file) {
  const bool is_cudas =
      function.starts_with("cuda") && function.size() > 4 && function[4] >= 'A' && function[4] <= 'Z';
  const auto is_in = [&](auto... folders) { return ((file.find(folders) != std::string_view::npos) || ...); };
  return is_cudas || function.empty() ||
         is_in("/include/abreast/", "/include/c++/", "/include/cccl/", "/include/crt/") ||
         file.ends_with(".stub.c") ||
         starts_with_any(function, {"__", "_start", "libcudart", "cudart::", "cuda::", "cub::", "thrust::",
                                    "std::", "abreast::", "at::", "c10::"});
}

Symbols symbols_of(std::span<const trace::Stack> stacks) {
  std::map<std::string, std::set<std::uint64_t>> offsets;
  for (const trace::Stack& stack : stacks) {
    for (const trace::Frame& frame : stack) {
      if (!is_library_file(frame.file)) offsets[frame.file].insert(frame.offset);
    }
  }
  Symbols symbols;
  for (const auto& [file, wanted] : offsets) {
    for (auto& [offset, found] : symbols_at(file, wanted)) symbols[{file, offset}] = std::move(found);
  }
  return symbols;
}

std::string place_in(const trace::Stack& stack, const Symbols& symbols,
                     const std::set<std::string>& kernels) {
  for (const trace::Frame& frame : stack) {
    const auto found = symbols.find(frame);
    if (found == symbols.end()) continue;
    for (const Symbol& symbol : found->second) {
      const std::string function = qualified_name(demangle_symbol(symbol.function));
      if (kernels.contains(symbol.function) || kernels.contains(function) ||
          is_library_code(function, symbol.file))
        continue;
      if (symbol.line <= 0) return fmt::format("{} in {}", function, last_part(frame.file));
      // A lambda with no linkage has only this name.
      return fmt::format("{}:{}{}", last_part(symbol.file), symbol.line,
                         function == "operator" ? "" : " in " + function);
    }
  }
  return "";
}

}  // namespace

std::set<std::string> users_files_in(std::span<const trace::Stack> stacks) {
  std::set<std::string> files;
  for (const trace::Stack& stack : stacks) {
    for (const trace::Frame& frame : stack) {
      if (!is_library_file(frame.file)) files.insert(frame.file);
    }
  }
  return files;
}

std::vector<std::string> locate_in_program(std::span<const trace::Stack> stacks,
                                           const std::set<std::string>& kernels) {
  const Symbols symbols = symbols_of(stacks);
  // A stub that is inlined, or has no linkage, is known only by its plain name.
  std::set<std::string> stubs = kernels;
  for (const std::string& kernel : kernels) stubs.insert(qualified_name(demangle_symbol(kernel)));
  std::vector<std::string> places(stacks.size());
  std::ranges::transform(stacks, places.begin(),
                         [&](const trace::Stack& stack) { return place_in(stack, symbols, stubs); });
  return places;
}

}  // namespace abreast::detail::profile
