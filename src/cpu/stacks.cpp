#include "cpu/stacks.hpp"

#include <sys/mman.h>

#include <atomic>

#include "abreast/error.hpp"

namespace abreast::detail::cpu {
namespace {

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t guard_size = 64 * kibibyte;  // the largest page size
constexpr std::size_t stack_size =
    640 * kibibyte;  // a GPU's thread may have 512 KiB; untouched pages are free

// A process may have 65,530 mappings, and under ThreadSanitizer each of ours costs several.
constexpr std::size_t stacks_in_mapping = 32;
constexpr std::size_t mapping_size = stacks_in_mapping * (guard_size + stack_size);

// A guard made by mprotect costs two mappings. Stacks past this many go without.
constexpr int max_protected_guards = 8192;
std::atomic<int> all_protected_guards{0};

// MADV_GUARD_INSTALL costs none. It came with Linux 6.13, and older headers lack the name.
constexpr int install_guard = 102;

std::byte* map_stacks() {
  void* mapping = mmap(nullptr, mapping_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) {
    throw OutOfMemory(
        "The CPU device has no address space left for a thread's stack. Use smaller blocks, or raise ulimit "
        "-v.");
  }
  madvise(mapping, mapping_size, MADV_NOHUGEPAGE);
  return static_cast<std::byte*>(mapping);
}

}  // namespace

Stacks::~Stacks() {
  for (std::byte* mapping : mappings_) munmap(mapping, mapping_size);
  all_protected_guards -= protected_guards_;
}

std::span<std::byte> Stacks::add() {
  const std::size_t place = count_ % stacks_in_mapping;
  if (place == 0) mappings_.push_back(map_stacks());
  std::byte* start = mappings_.back() + place * (guard_size + stack_size);
  guard(start);
  // Stacks that all began at one offset in their page would compete for a few lines of the cache.
  const std::size_t stagger = count_++ % 128 * 256;
  return {start + guard_size, stack_size - stagger};
}

void Stacks::guard(std::byte* pages) {
  if (madvise(pages, guard_size, install_guard) == 0) return;
  if (++all_protected_guards <= max_protected_guards && mprotect(pages, guard_size, PROT_NONE) == 0) {
    ++protected_guards_;
  } else {
    --all_protected_guards;
  }
}

}  // namespace abreast::detail::cpu
