#include "gate/preloaded/unseen_calls.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "gate/preloaded/process.hpp"
#include "gate/preloaded/stubs.hpp"

namespace abreast::detail::gate {
namespace {

// These parts of NVIDIA's driver put work on streams through an interface of their own.
constexpr std::array private_callers{"libnvoptix.so", "libnvcuvid.so", "libnvidia-encode.so",
                                     "libnvidia-opticalflow.so", "libnvidia-ngx.so"};

struct Survey {
  bool has_private_caller = false;
  std::vector<std::string> other_imports;  // that look like the driver's
};

// Without a count of symbols, which only a hash table gives, the strings are searched. That finds more.
void add_imports(const dl_phdr_info& object, const ElfW(Dyn) * entry, Survey& survey) {
  std::uintptr_t strings = 0;
  std::size_t size = 0;
  std::vector<std::size_t> needed;
  for (; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    if (entry->d_tag == DT_NEEDED) needed.push_back(entry->d_un.d_val);
  }
  if (strings < object.dlpi_addr) strings += object.dlpi_addr;  // where the table could not be relocated
  const std::string_view all(reinterpret_cast<const char*>(strings), size);
  if (std::ranges::none_of(needed, [&](std::size_t at) { return all.substr(at).starts_with("libcuda.so"); }))
    return;
  constexpr std::string_view lead("\0cu", 3);
  for (std::size_t at = all.find(lead); at != std::string_view::npos; at = all.find(lead, at + 1)) {
    const std::string_view name(all.data() + at + 1);
    if (!is_exported(name)) survey.other_imports.emplace_back(name);
  }
}

int add_object(dl_phdr_info* object, std::size_t /*size*/, void* data) {
  auto& survey = *static_cast<Survey*>(data);
  const std::string_view path = object->dlpi_name;
  for (const char* name : private_callers)
    survey.has_private_caller |= path.find(name) != std::string_view::npos;
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (header.p_type == PT_DYNAMIC)
      add_imports(*object, reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + header.p_vaddr), survey);
  }
  return 0;
}

}  // namespace

Libraries look_at_libraries() {
  static std::atomic<std::uint64_t> loaded_before = 0;
  static std::atomic<bool> has_unseen = false;
  std::uint64_t loaded = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* count) {
        *static_cast<std::uint64_t*>(count) = object->dlpi_adds;
        return 1;
      },
      &loaded);
  if (has_unseen) return Libraries::some_unseen;
  if (loaded == loaded_before) return Libraries::as_before;

  Survey survey;
  dl_iterate_phdr(add_object, &survey);
  const auto is_the_drivers = [](const std::string& name) {
    return is_in_the_driver(real_function(name.c_str()));
  };
  if (survey.has_private_caller || std::ranges::any_of(survey.other_imports, is_the_drivers))
    has_unseen = true;
  loaded_before = loaded;
  return has_unseen ? Libraries::some_unseen : Libraries::more;
}

}  // namespace abreast::detail::gate
