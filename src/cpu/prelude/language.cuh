// CUDA's keywords and predefined macros, and the part of the C library that kernels may call.

#define __ABREAST_CPU__ 1
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 750

// These survive preprocessing, for the translator to find.
#define __global__ __global__
#define __device__ __device__
#define __constant__ __constant__
#define __shared__ __shared__
#define __launch_bounds__(...) __launch_bounds__(__VA_ARGS__)

#define __host__
#define __noinline__
#define __inline_hint__
#define __grid_constant__
#define __maxnreg__(count)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)

// A compiler would keep a restricted pointer's data in registers across a barrier.
#define __restrict__
#define __restrict

// Not <stdint.h>: sources written for NVRTC often define its types themselves, and differently.
#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647

extern "C" {
int printf(const char*, ...);
void* malloc(size_t) noexcept;
void free(void*) noexcept;
void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;
}

namespace std {
using ::free;
using ::malloc;
using ::memcpy;
using ::memset;
using ::printf;
using ::ptrdiff_t;
using ::size_t;
}  // namespace std

extern "C" {
__attribute__((visibility("default"))) abreast::detail::cpu::module_abi::Exports abreast_module;
}

// For the build whose warps run in step, in which the translator makes __abreast_in_step true. step_hooks.cuh
// defines them.
extern "C" {
void __abreast_prepare();
void __abreast_enter(void* thread, void* block, void* block_size, void* grid_size);
void __abreast_atomic(const void* address, size_t size);
void __abreast_fence();
unsigned __abreast_active_lanes();
}

// Clang and GCC need other options for that build.
#ifdef __clang__
struct __abreast_built_by_clang;
#endif

namespace __abreast {

using namespace abreast::detail::cpu::module_abi;

// In the build whose warps run in step, the translator sends each turn of a loop through this.
constexpr bool again(bool condition) { return condition; }

template <class To, class From>
To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace __abreast
