#include "cpu/fibre.hpp"

#include <sys/mman.h>

#include <atomic>

#include "abreast/error.hpp"

// Weak, and so null unless AddressSanitizer is in the process. ThreadSanitizer is told nothing: a thread's
// fibres take turns, so it is right to see one thread, and it has room for too few fibres.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** bottom, std::size_t* size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace abreast::detail::cpu {
namespace {

// Boost's fiber class switches stacks in its constructor and destructor, where a sanitizer cannot be told.
namespace context = boost::context::detail;

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t guard_size = 64 * kibibyte;  // the largest page size
constexpr std::size_t stack_size =
    640 * kibibyte;  // a GPU's thread may have 512 KiB; untouched pages are free
constexpr std::size_t mapping_size = guard_size + stack_size;

// A guard made by mprotect costs two of a process's 65,530 mappings. Stacks past this many go without.
constexpr int max_guard_mappings = 8192;
std::atomic<int> guard_mappings{0};

// MADV_GUARD_INSTALL costs no mapping. It came with Linux 6.13, and older headers lack the name.
constexpr int install_guard = 102;

void start_switch(void** fake_stack, const void* bottom, std::size_t size) {
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(fake_stack, bottom, size);
}

void finish_switch(void* fake_stack, const void** bottom, std::size_t* size) {
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, bottom, size);
}

std::byte* map_stack() {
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

Fibre::Fibre(Job job, void* argument) : job_(job), argument_(argument), mapping_(map_stack()) {
  if (madvise(mapping_, guard_size, install_guard) != 0) {
    guard_is_a_mapping_ =
        ++guard_mappings <= max_guard_mappings && mprotect(mapping_, guard_size, PROT_NONE) == 0;
    if (!guard_is_a_mapping_) --guard_mappings;
  }
  // Stacks that all began at one offset in their page would compete for a few lines of the cache.
  thread_local std::size_t made = 0;
  const std::size_t stagger = made++ % 128 * 256;
  other_side_ = context::make_fcontext(mapping_ + mapping_size - stagger, stack_size - stagger, enter);
}

Fibre::~Fibre() {
  job_ = nullptr;
  resume();
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(mapping_, mapping_size);
  munmap(mapping_, mapping_size);
  if (guard_is_a_mapping_) --guard_mappings;
}

void Fibre::resume() {
  void* fake_stack = nullptr;
  start_switch(&fake_stack, mapping_ + guard_size, stack_size);
  other_side_ = context::jump_fcontext(other_side_, this).fctx;
  finish_switch(fake_stack, nullptr, nullptr);
}

void Fibre::suspend() {
  void* fake_stack = nullptr;
  start_switch(&fake_stack, caller_stack_, caller_stack_size_);
  other_side_ = context::jump_fcontext(other_side_, nullptr).fctx;
  finish_switch(fake_stack, &caller_stack_, &caller_stack_size_);
}

// Its frame outlives the fake stack on which AddressSanitizer would put it.
[[gnu::no_sanitize_address]] void Fibre::enter(context::transfer_t from) {
  auto* self = static_cast<Fibre*>(from.data);
  self->other_side_ = from.fctx;
  finish_switch(nullptr, &self->caller_stack_, &self->caller_stack_size_);
  while (self->job_ != nullptr) {
    self->job_(self->argument_);
    self->suspend();
  }
  start_switch(nullptr, self->caller_stack_, self->caller_stack_size_);
  context::jump_fcontext(self->other_side_, nullptr);
}

}  // namespace abreast::detail::cpu
