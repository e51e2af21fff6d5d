// CUDA's intrinsics. The fast approximations are as exact as the C library here.

namespace __abreast {
using Wide = unsigned long long;
}

inline float __expf(float x) { return expf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __tanf(float x) { return tanf(x); }
inline float __tanhf(float x) { return tanhf(x); }
inline float __powf(float x, float y) { return powf(x, y); }
inline void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline double __dadd_rn(double x, double y) { return x + y; }
inline double __dsub_rn(double x, double y) { return x - y; }
inline double __dmul_rn(double x, double y) { return x * y; }
inline double __ddiv_rn(double x, double y) { return x / y; }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
inline double __drcp_rn(double x) { return 1 / x; }
inline double __dsqrt_rn(double x) { return sqrt(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
  x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
  x = (x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4;
  return __builtin_bswap64(x);
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const auto bytes = __abreast::Wide(high) << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (__abreast::Wide(high) << 32 | low) << shift % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (__abreast::Wide(high) << 32 | low) >> shift % 32;
}

inline int __mulhi(int x, int y) { return (long long)x * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return __abreast::Wide(x) * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return __int128_t(x) * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return __uint128_t(x) * y >> 64;
}
inline int __mul24(int x, int y) { return (int(unsigned(x) << 8) >> 8) * (int(unsigned(y) << 8) >> 8); }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline unsigned __sad(int x, int y, unsigned sum) { return sum + (x > y ? x - y : y - x); }
inline unsigned __usad(unsigned x, unsigned y, unsigned sum) { return sum + (x > y ? x - y : y - x); }

inline int __float_as_int(float x) { return __abreast::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return __abreast::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return __abreast::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return __abreast::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return __abreast::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return __abreast::bits_as<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(__abreast::Wide(high) << 32 | unsigned(low));
}

namespace __abreast {

template <class Integer>
Integer saturate(double x, Integer lowest, Integer highest) {
  return x != x ? 0 : x <= lowest ? lowest : x >= highest ? highest : Integer(x);
}

}  // namespace __abreast

#define ABREAST_TO_INTEGER(From, name, To, lowest, highest, mode, round) \
  inline To __##From##2##name##_##mode(From x) { return __abreast::saturate<To>(round(x), lowest, highest); }
#define ABREAST_CONVERSIONS_OF(Real, name, Integer, lowest, highest)  \
  ABREAST_TO_INTEGER(Real, name, Integer, lowest, highest, rn, rint)  \
  ABREAST_TO_INTEGER(Real, name, Integer, lowest, highest, rz, trunc) \
  ABREAST_TO_INTEGER(Real, name, Integer, lowest, highest, ru, ceil)  \
  ABREAST_TO_INTEGER(Real, name, Integer, lowest, highest, rd, floor) \
  inline Real __##name##2##Real##_rn(Integer x) { return x; }
#define ABREAST_CONVERSIONS(Real)                                                        \
  ABREAST_CONVERSIONS_OF(Real, int, int, -__INT_MAX__ - 1, __INT_MAX__)                  \
  ABREAST_CONVERSIONS_OF(Real, uint, unsigned, 0, ~0u)                                   \
  ABREAST_CONVERSIONS_OF(Real, ll, long long, -__LONG_LONG_MAX__ - 1, __LONG_LONG_MAX__) \
  ABREAST_CONVERSIONS_OF(Real, ull, unsigned long long, 0, ~0ull)
ABREAST_CONVERSIONS(float)
ABREAST_CONVERSIONS(double)
inline float __double2float_rn(double x) { return x; }

// Those that pass a GPU's first cache must not be kept in a register here.
#define ABREAST_LOAD(name)                   \
  template <class T>                         \
  T name(const T* address) {                 \
    __atomic_signal_fence(__ATOMIC_SEQ_CST); \
    return *address;                         \
  }
#define ABREAST_STORE(name)                                            \
  template <class T>                                                   \
  void name(T* address, typename __abreast::If<true, T>::Type value) { \
    *address = value;                                                  \
    __atomic_signal_fence(__ATOMIC_SEQ_CST);                           \
  }
template <class T>
T __ldg(const T* address) {
  return *address;
}
ABREAST_LOAD(__ldca)
ABREAST_LOAD(__ldcg)
ABREAST_LOAD(__ldcs)
ABREAST_LOAD(__ldlu)
ABREAST_LOAD(__ldcv)
ABREAST_STORE(__stwb)
ABREAST_STORE(__stcg)
ABREAST_STORE(__stcs)
ABREAST_STORE(__stwt)

#undef ABREAST_STORE
#undef ABREAST_LOAD
#undef ABREAST_CONVERSIONS
#undef ABREAST_CONVERSIONS_OF
#undef ABREAST_TO_INTEGER
