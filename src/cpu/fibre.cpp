#include "cpu/fibre.hpp"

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

void start_switch(void** fake_stack, const void* bottom, std::size_t size) {
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(fake_stack, bottom, size);
}

void finish_switch(void* fake_stack, const void** bottom, std::size_t* size) {
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake_stack, bottom, size);
}

}  // namespace

Fibre::Fibre(std::span<std::byte> stack, Job job, void* argument)
    : stack_(stack),
      job_(job),
      argument_(argument),
      other_side_(context::make_fcontext(stack.data() + stack.size(), stack.size(), enter)) {}

Fibre::~Fibre() {
  job_ = nullptr;
  resume();
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(stack_.data(), stack_.size());
}

void Fibre::resume() {
  void* fake_stack = nullptr;
  start_switch(&fake_stack, stack_.data(), stack_.size());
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
