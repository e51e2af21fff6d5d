#include "gate/preloaded/stubs.hpp"

#include <algorithm>
#include <array>

#include "generated/driver_names.hpp"

// The driver takes its arguments in these registers and on the stack. Only old texture functions take reals.
// clang-format off
#define ABREAST_EXPORT_STUB(name) "abreast_export " #name "\n"
asm(R"(
.pushsection .text
.macro abreast_ask_and_jump router, first, second
  .cfi_startproc
  sub $72, %rsp
  .cfi_adjust_cfa_offset 72
  mov %rdi, (%rsp); mov %rsi, 8(%rsp); mov %rdx, 16(%rsp); mov %rcx, 24(%rsp); mov %r8, 32(%rsp); mov %r9, 40(%rsp)
  movsd %xmm0, 48(%rsp); movsd %xmm1, 56(%rsp)
  mov \second, %rsi
  mov \first, %rdi
  call \router
  mov (%rsp), %rdi; mov 8(%rsp), %rsi; mov 16(%rsp), %rdx; mov 24(%rsp), %rcx; mov 32(%rsp), %r8; mov 40(%rsp), %r9
  movsd 48(%rsp), %xmm0; movsd 56(%rsp), %xmm1
  add $72, %rsp
  .cfi_adjust_cfa_offset -72
  jmp *%rax
  .cfi_endproc
.endm

.globl dlsym
.type dlsym, @function
dlsym:
  endbr64
  abreast_ask_and_jump abreast_gate_route_dlsym, %rdi, %rsi

.Labreast_enter:
  abreast_ask_and_jump abreast_gate_route, %r11, %rdi

.set .Labreast_count, 0
.macro abreast_stub
  endbr64
  mov $.Labreast_count, %r11d
  jmp .Labreast_enter
  .balign 16
  .set .Labreast_count, .Labreast_count + 1
.endm

.macro abreast_export name
  .globl \name
  .type \name, @function
\name: abreast_stub
.endm

.balign 16
.globl abreast_first_stub
.hidden abreast_first_stub
abreast_first_stub:
)" ABREAST_DRIVER_NAMES(ABREAST_EXPORT_STUB) R"(
.rept 8192 - .Labreast_count
  abreast_stub
.endr
.popsection
)");
// clang-format on

extern "C" __attribute__((visibility("hidden"))) void abreast_first_stub();

namespace abreast::detail::gate {
namespace {

constexpr std::size_t stub_bytes = 16;
static_assert(all_stubs == 8192, "The assembly above makes that many.");

#define ABREAST_SPELL(name) std::string_view(#name),
constexpr auto names = std::to_array<std::string_view>({ABREAST_DRIVER_NAMES(ABREAST_SPELL)});

}  // namespace

std::size_t exported_stubs() { return names.size(); }
const char* exported_name(std::size_t stub) { return names[stub].data(); }
bool is_exported(std::string_view name) { return std::ranges::binary_search(names, name); }
void* address_of_stub(std::size_t stub) {
  return reinterpret_cast<char*>(abreast_first_stub) + stub * stub_bytes;
}

}  // namespace abreast::detail::gate
