#include "recorder/native_stack.hpp"

#include <fmt/core.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <filesystem>
#include <span>

namespace abreast::detail::recorder {
namespace {

// Resolving every frame's path would hold up the program for hundreds of microseconds at each new site.
std::string path_of(const char* module) {
  if (*module == '/') return module;
  std::error_code gone;
  const auto file = *module == '\0' ? std::filesystem::read_symlink("/proc/self/exe", gone)
                                    : std::filesystem::canonical(module, gone);
  return gone ? module : file.string();
}

std::string line_for(std::uintptr_t address) {
  std::pair<std::uintptr_t, std::string> search{address, ""};
  const auto look_in = [](dl_phdr_info* module, std::size_t, void* data) {
    auto& [wanted, line] = *static_cast<decltype(search)*>(data);
    const std::uintptr_t offset = wanted - module->dlpi_addr;
    const auto holds_it = [&](const ElfW(Phdr) & part) {
      return part.p_type == PT_LOAD && offset - part.p_vaddr < part.p_memsz;
    };
    if (std::ranges::none_of(std::span(module->dlpi_phdr, module->dlpi_phnum), holds_it)) return 0;
    line = fmt::format("{:x} {}\n", offset, path_of(module->dlpi_name));
    return 1;
  };
  dl_iterate_phdr(look_in, &search);
  return search.second;
}

}  // namespace

// On x86-64 a return address lies just under the caller's part of the stack. Elsewhere `is_current` finds
// something else there, and the stack is unwound each time.
NativeStack::NativeStack(const void* base) {
  static constexpr std::size_t most_frames = 40;
  std::pair<std::uintptr_t, std::vector<Return>&> walk{reinterpret_cast<std::uintptr_t>(base), returns_};
  const auto visit = [](_Unwind_Context* frame, void* data) {
    auto& [lowest, returns] = *static_cast<decltype(walk)*>(data);
    const std::uintptr_t bottom = _Unwind_GetCFA(frame);
    if (bottom > lowest && _Unwind_GetIP(frame) != 0)
      returns.push_back({reinterpret_cast<const std::uintptr_t*>(bottom) - 1, _Unwind_GetIP(frame)});
    return returns.size() < most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &walk);
}

// A slot of another stack may lie among this one's variables.
[[gnu::no_sanitize_address]] bool NativeStack::is_current() const {
  for (const Return& each : returns_) {
    if (*each.slot != each.address) return false;
  }
  return true;
}

// One byte back is inside the call itself.
std::string NativeStack::text() const {
  std::string text;
  for (const Return& each : returns_) text += line_for(each.address - 1);
  return text;
}

}  // namespace abreast::detail::recorder
