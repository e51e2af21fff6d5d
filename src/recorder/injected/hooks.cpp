#include "recorder/injected/hooks.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>

namespace abreast::detail::recorder {
namespace {

class LoadedModule {
 public:
  explicit LoadedModule(const dl_phdr_info& info)
      : base_(info.dlpi_addr), parts_(info.dlpi_phdr, info.dlpi_phnum) {
    const auto dynamic = std::ranges::find(parts_, PT_DYNAMIC, &Elf64_Phdr::p_type);
    if (dynamic == parts_.end()) return;
    for (const auto* entry = at<Elf64_Dyn>(base_ + dynamic->p_vaddr); entry->d_tag != DT_NULL; ++entry)
      tags_[entry->d_tag] = entry->d_un.d_val;
  }

  bool holds(std::uintptr_t address, Elf64_Word type, Elf64_Word flags = 0) const {
    return std::ranges::any_of(parts_, [&](const Elf64_Phdr& part) {
      return part.p_type == type && (part.p_flags & flags) == flags &&
             address - base_ - part.p_vaddr < part.p_memsz;
    });
  }

  void replace(std::string_view function, std::uintptr_t replacement) {
    for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& slot : std::span(table<Elf64_Rela>(start), tags_[size] / sizeof(Elf64_Rela))) {
        const std::size_t symbol = ELF64_R_SYM(slot.r_info);
        if (symbol != 0 && table<char>(DT_STRTAB) + table<Elf64_Sym>(DT_SYMTAB)[symbol].st_name == function)
          overwrite(base_ + slot.r_offset, replacement);
      }
    }
  }

 private:
  template <class T>
  static T* at(std::uintptr_t address) {
    return reinterpret_cast<T*>(address);
  }

  // glibc makes these addresses absolute, except in the kernel's own module.
  template <class T>
  const T* table(Elf64_Sxword tag) {
    return at<T>(tags_[tag] < base_ ? base_ + tags_[tag] : tags_[tag]);
  }

  // The dynamic linker protects only the whole pages of the part that it makes read-only.
  void overwrite(std::uintptr_t slot, std::uintptr_t value) const {
    const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    const std::uintptr_t page = slot / page_size * page_size;
    if (!holds(slot, PT_LOAD, PF_W) || mprotect(at<void>(page), page_size, PROT_READ | PROT_WRITE) != 0)
      return;
    *at<std::uintptr_t>(slot) = value;
    if (holds(page + page_size - 1, PT_GNU_RELRO)) mprotect(at<void>(page), page_size, PROT_READ);
  }

  std::uintptr_t base_;
  std::span<const Elf64_Phdr> parts_;
  std::map<Elf64_Sxword, std::uintptr_t> tags_;
};

}  // namespace

void replace_function(const char* name, void* replacement) {
  std::pair change(name, reinterpret_cast<std::uintptr_t>(replacement));
  const auto visit = [](dl_phdr_info* info, std::size_t, void* data) {
    const auto [function, address] = *static_cast<decltype(change)*>(data);
    if (LoadedModule module(*info); !module.holds(address, PT_LOAD)) module.replace(function, address);
    return 0;
  };
  dl_iterate_phdr(visit, &change);
}

}  // namespace abreast::detail::recorder
