// They are found in memory, since the file may have been rebuilt since it was loaded.

#include "cuda/linked_fatbins.hpp"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

namespace abreast::detail::cuda {
namespace {

struct Segment {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  bool is_writable = false;

  bool holds(std::uintptr_t address) const { return begin <= address && address < end; }
};

struct Search {
  std::uintptr_t function = 0;
  std::vector<Segment> segments{};
};

int note_if_it_holds(dl_phdr_info* object, std::size_t /*size*/, void* data) {
  auto& search = *static_cast<Search*>(data);
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const std::uintptr_t begin = object->dlpi_addr + header.p_vaddr;
    if (header.p_type == PT_LOAD && (header.p_flags & PF_R) != 0)
      search.segments.push_back({begin, begin + header.p_filesz, (header.p_flags & PF_W) != 0});
  }
  if (std::ranges::any_of(search.segments, [&](Segment each) { return each.holds(search.function); }))
    return 1;
  search.segments.clear();
  return 0;
}

// It reads past the program's own variables.
__attribute__((no_sanitize("address", "thread"))) std::uint64_t word_at(std::uintptr_t address) {
  return *reinterpret_cast<const volatile std::uint64_t*>(address);
}

}  // namespace

// Each has a wrapper among the initialised data.
std::vector<ptx::Fatbin> fatbins_beside(const void* function) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  Search search{reinterpret_cast<std::uintptr_t>(function)};
  dl_iterate_phdr(note_if_it_holds, &search);

  std::vector<ptx::Fatbin> fatbins;
  for (const Segment& data : search.segments) {
    for (auto at = (data.begin + word - 1) / word * word; data.is_writable && at + 2 * word <= data.end;
         at += word) {
      if (static_cast<std::uint32_t>(word_at(at)) != ptx::wrapper_magic) continue;
      const std::uintptr_t start = word_at(at + word);
      const auto own = std::ranges::find_if(search.segments, [&](Segment each) { return each.holds(start); });
      if (own == search.segments.end()) continue;
      if (auto fatbin = ptx::read_fatbin({reinterpret_cast<const char*>(start), own->end - start}))
        fatbins.push_back(*std::move(fatbin));
    }
  }
  return fatbins;
}

}  // namespace abreast::detail::cuda
