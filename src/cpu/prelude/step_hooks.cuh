// The other half of a module whose warps run in step. The compiler is told to build the kernels for
// ThreadSanitizer and for coverage, so they call these at each access to memory and each basic block. No
// sanitizer's library is linked. This file is built without those options, after module_abi.hpp.

using namespace abreast::detail::cpu::module_abi;
using Size = decltype(sizeof 0);

extern "C" Exports abreast_module;

extern "C" void* __real_memmove(void*, const void*, Size);
extern "C" void* __real_memset(void*, int, Size);

namespace {

// Up to this many bytes, each lane reads what it copies before any writes.
constexpr Size largest_copy = 1024;

// threadIdx, which comes first, blockIdx, blockDim and gridDim. It is null while a thread unpacks its
// arguments.
__thread Index* indices[4];

bool is_within(const void* address, const void* start, Size size) {
  return Size(address) - Size(start) < size;
}

bool is_ours(const void* address) {
  if (address == nullptr) return false;
  for (const Index* index : indices) {
    if (is_within(address, index, sizeof *index)) return true;
  }
  return is_within(address, &abreast_module, sizeof abreast_module);
}

unsigned tell_host(const Event& event) {
  // The module's constructors run before the host has introduced itself.
  if (abreast_module.host.step == nullptr) return 0;
  const Index thread = *indices[0];
  const unsigned lanes = abreast_module.host.step(event);
  *indices[0] = thread;
  return lanes;
}

// GCC announces a struct's assignment as a write and then a read, and does both after that. So a write that
// turns out to follow a read is taken back, until the other lanes have read too.
struct Assignment {
  void* to;
  Size size;
  bool has_read;
  Site site;
  char before[largest_copy];
};
__thread Assignment assignment;

void finish_assignment() {
  void* const to = assignment.to;
  const Size size = assignment.size;
  const bool has_read = assignment.has_read;
  assignment.size = 0;
  assignment.has_read = false;
  if (!has_read || __builtin_memcmp(to, assignment.before, size) == 0) return;
  char after[largest_copy];
  __real_memmove(after, to, size);
  __real_memmove(to, assignment.before, size);
  tell_host({Event::Kind::copy, assignment.site, to, 0});
  __real_memmove(to, after, size);
}

unsigned report(const Event& event, Size size) {
  if (indices[0] == nullptr) return 0;
  void* const to = assignment.to;
  const bool may_assign = size != 0 && size == assignment.size && !assignment.has_read;
  finish_assignment();
  if (is_ours(event.address)) return 0;
  const unsigned lanes = tell_host(event);
  // No lanes go with an access to the thread's own stack.
  if (lanes == 0 || size > largest_copy) return lanes;
  if (event.kind == Event::Kind::write) {
    assignment.to = const_cast<void*>(event.address);
    assignment.size = size;
  } else if (event.kind == Event::Kind::read && may_assign) {
    assignment.to = to;
    assignment.size = size;
    assignment.has_read = true;
    assignment.site = event.site;
    __real_memmove(assignment.before, to, size);
  }
  return lanes;
}

unsigned long long peek(const void* address, Size size) {
  unsigned long long value = 0;
  for (Size at = 0; at < size; ++at)
    value = value * 257 + static_cast<const volatile unsigned char*>(address)[at];
  return value;
}

}  // namespace

// The kernels' half keeps frame pointers.
#define REPORT(kind, address, value, size)                                                       \
  report({Event::Kind::kind,                                                                     \
          {__builtin_return_address(0), __builtin_frame_address(1), __builtin_return_address(1), \
           __builtin_frame_address(2)},                                                          \
          address,                                                                               \
          value},                                                                                \
         size)
#define ACCESS(name, kind, value, size) \
  void name(const void* address) { REPORT(kind, address, value, size); }
#define ACCESSES(prefix, size)                                      \
  ACCESS(prefix##read##size, read, 0, size)                         \
  ACCESS(prefix##write##size, write, 0, size)                       \
  ACCESS(prefix##volatile_read##size, poll, peek(address, size), 0) \
  ACCESS(prefix##volatile_write##size, write, 0, 0)
#define SIZE(size) ACCESSES(__tsan_, size) ACCESSES(__tsan_unaligned_, size)

// The prelude reports an atomic function as a whole, so its parts are only carried out.
#define CHANGE(bits, T, name, builtin)                       \
  T __tsan_atomic##bits##_##name(T* address, T value, int) { \
    return builtin(address, value, __ATOMIC_SEQ_CST);        \
  }
#define ATOMICS(bits, T)                                                                                     \
  T __tsan_atomic##bits##_load(T* address, int) { return __atomic_load_n(address, __ATOMIC_SEQ_CST); }       \
  void __tsan_atomic##bits##_store(T* address, T value, int) {                                               \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                                                      \
  }                                                                                                          \
  CHANGE(bits, T, exchange, __atomic_exchange_n)                                                             \
  CHANGE(bits, T, fetch_add, __atomic_fetch_add)                                                             \
  CHANGE(bits, T, fetch_sub, __atomic_fetch_sub)                                                             \
  CHANGE(bits, T, fetch_and, __atomic_fetch_and)                                                             \
  CHANGE(bits, T, fetch_or, __atomic_fetch_or)                                                               \
  CHANGE(bits, T, fetch_xor, __atomic_fetch_xor)                                                             \
  CHANGE(bits, T, fetch_nand, __atomic_fetch_nand)                                                           \
  int __tsan_atomic##bits##_compare_exchange_strong(T* address, T* expected, T value, int, int) {            \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }                                                                                                          \
  int __tsan_atomic##bits##_compare_exchange_weak(T* address, T* expected, T value, int, int) {              \
    return __tsan_atomic##bits##_compare_exchange_strong(address, expected, value, 0, 0);                    \
  }                                                                                                          \
  T __tsan_atomic##bits##_compare_exchange_val(T* address, T expected, T value, int, int) {                  \
    return __sync_val_compare_and_swap(address, expected, value);                                            \
  }

#define COPY(name)                                                    \
  void* name(void* to, const void* from, Size size) {                 \
    char held[largest_copy];                                          \
    REPORT(read, from, 0, 0);                                         \
    if (size <= sizeof held) from = __real_memmove(held, from, size); \
    REPORT(copy, to, 0, 0);                                           \
    return __real_memmove(to, from, size);                            \
  }
#define FILL(name)                            \
  void* name(void* to, int byte, Size size) { \
    REPORT(write, to, 0, 0);                  \
    return __real_memset(to, byte, size);     \
  }

extern "C" {

void __abreast_prepare() { indices[0] = nullptr; }
void __abreast_enter(Index* thread, Index* block, Index* block_size, Index* grid_size) {
  indices[0] = thread;
  indices[1] = block;
  indices[2] = block_size;
  indices[3] = grid_size;
  REPORT(start, nullptr, 0, 0);
}
void __abreast_atomic(const void* address, Size size) { REPORT(atomic, address, peek(address, size), 0); }
void __abreast_fence() { REPORT(poll, nullptr, 0, 0); }
unsigned __abreast_active_lanes() { return REPORT(read, nullptr, 0, 0); }

void __sanitizer_cov_trace_pc() { REPORT(basic_block, nullptr, 0, 0); }

void __tsan_read_range(const void* address, Size size) { REPORT(read, address, 0, size); }
void __tsan_write_range(const void* address, Size size) { REPORT(write, address, 0, size); }
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}

SIZE(1);
SIZE(2);
SIZE(4);
SIZE(8);
SIZE(16);
ATOMICS(8, unsigned char);
ATOMICS(16, unsigned short);
ATOMICS(32, unsigned);
ATOMICS(64, unsigned long long);
COPY(__wrap_memcpy);
COPY(__wrap_memmove);
COPY(__tsan_memcpy);
COPY(__tsan_memmove);
FILL(__wrap_memset);
FILL(__tsan_memset);
}
