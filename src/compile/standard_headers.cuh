// The C and C++ headers that kernels include and NVRTC lacks. Each stand-in defines the macro of its part and
// includes this file, so a kernel pays only for what it asks for. NVRTC declares the functions themselves.

#ifndef ABREAST_HAS_STDDEF
#define ABREAST_HAS_STDDEF
#ifndef offsetof
#define offsetof(type, member) ((::size_t)__INTADDR__(&((type*)0)->member))
#endif
namespace std {
using ::ptrdiff_t;
using ::size_t;
using nullptr_t = decltype(nullptr);
}  // namespace std
#endif

#if defined(ABREAST_WANTS_STDINT) && !defined(ABREAST_HAS_STDINT)
#define ABREAST_HAS_STDINT
// CCCL declares these globally too, so any other definition could clash with it.
#include <cuda/std/cstdint>
namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::int_fast8_t, ::int_fast16_t, ::int_fast32_t, ::int_fast64_t;
using ::int_least8_t, ::int_least16_t, ::int_least32_t, ::int_least64_t;
using ::intmax_t, ::intptr_t, ::uintmax_t, ::uintptr_t;
using ::uint_fast8_t, ::uint_fast16_t, ::uint_fast32_t, ::uint_fast64_t;
using ::uint_least8_t, ::uint_least16_t, ::uint_least32_t, ::uint_least64_t;
}  // namespace std
#endif

#if defined(ABREAST_WANTS_FLOAT) && !defined(ABREAST_HAS_FLOAT)
#define ABREAST_HAS_FLOAT
#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_10_EXP 38
#define FLT_TRUE_MIN 0x1p-149F
#define FLT_MIN 0x1p-126F
#define FLT_MAX 0x1.fffffep127F
#define FLT_EPSILON 0x1p-23F
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_10_EXP 308
#define DBL_TRUE_MIN 0x1p-1074
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_EPSILON 0x1p-52
#endif

#if defined(ABREAST_WANTS_STDIO) && !defined(ABREAST_HAS_STDIO)
#define ABREAST_HAS_STDIO
namespace std {
using ::printf;
}
#endif

#if defined(ABREAST_WANTS_STDLIB) && !defined(ABREAST_HAS_STDLIB)
#define ABREAST_HAS_STDLIB
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
namespace std {
using ::abs, ::free, ::labs, ::llabs, ::malloc;
}
#endif

#if defined(ABREAST_WANTS_STRING) && !defined(ABREAST_HAS_STRING)
#define ABREAST_HAS_STRING
namespace std {
using ::memcpy, ::memset;
}
#endif

#if defined(ABREAST_WANTS_MATH) && !defined(ABREAST_HAS_MATH)
#define ABREAST_HAS_MATH
// NVRTC has its own front end's constants, and not GCC's __builtin_huge_val.
#ifndef INFINITY
#define INFINITY __INFINITY__
#endif
#ifndef NAN
#define NAN __NAN__
#endif
#define HUGE_VAL ((double)__INFINITY__)
#define HUGE_VALF __INFINITY__
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
namespace std {
using ::abs, ::isfinite, ::isinf, ::isnan, ::signbit;
using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::copysign, ::cos, ::cosh;
using ::acosf, ::acoshf, ::asinf, ::asinhf, ::atanf, ::atan2f, ::atanhf, ::cbrtf, ::ceilf, ::copysignf;
using ::cosf, ::coshf, ::erff, ::erfcf, ::expf, ::exp2f, ::expm1f, ::fabsf, ::fdimf, ::floorf, ::fmaf;
using ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::fabs, ::fdim, ::floor, ::fma, ::fmax, ::fmin, ::fmod, ::frexp;
using ::fmaxf, ::fminf, ::fmodf, ::frexpf, ::hypotf, ::ldexpf, ::lgammaf, ::logf, ::log10f, ::log1pf, ::log2f;
using ::hypot, ::ilogb, ::ldexp, ::lgamma, ::llrint, ::llround, ::log, ::log10, ::log1p, ::log2, ::logb;
using ::lrint, ::lround, ::modf, ::nearbyint, ::nextafter, ::pow, ::remainder, ::remquo, ::rint, ::round;
using ::modff, ::powf, ::rintf, ::roundf, ::sinf, ::sinhf, ::sqrtf, ::tanf, ::tanhf, ::tgammaf, ::truncf;
using ::scalbn, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::tgamma, ::trunc;
}  // namespace std
#endif

#if defined(ABREAST_WANTS_CCCL_AS_STD) && !defined(ABREAST_HAS_CCCL_AS_STD)
#define ABREAST_HAS_CCCL_AS_STD
namespace std {
using namespace ::cuda::std;
}
#endif

// The real <cub/cub.cuh> also has the device-wide algorithms, which are host code.
#if defined(ABREAST_WANTS_CUB) && !defined(ABREAST_HAS_CUB)
#define ABREAST_HAS_CUB
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_shuffle.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>
#endif
