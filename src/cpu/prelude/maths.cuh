// The C maths library and CUDA's additions to it. Declared here, since <cmath> would double a build's time.

namespace __abreast {

// Valid for arithmetic types alone, so that the overloads for mixed arguments leave the user's types be.
template <class T>
constexpr bool is_number = !__is_class(T) && !__is_union(T);
template <class T>
constexpr bool is_number<T*> = false;
template <bool, class T>
struct If {};
template <class T>
struct If<true, T> {
  using Type = T;
};
template <class Result, class... T>
using ForNumbers = typename If<(is_number<T> && ...), Result>::Type;

// Exact at multiples of a half, which sin(pi * x) is not.
inline double sin_of_half_turns(double x, int quarter_turns) {
  const double reduced = __builtin_fmod(x, 2);
  if (reduced != reduced) return reduced;
  const double quarters = __builtin_rint(2 * reduced);
  const double angle = 3.14159265358979323846 * (reduced - quarters / 2);
  const int quadrant = (int(quarters) + quarter_turns) & 3;
  const double value = quadrant % 2 ? __builtin_cos(angle) : __builtin_sin(angle);
  return quadrant < 2 ? value : 0 - value;
}

}  // namespace __abreast

// The templates take packs, so that a user's own template of the same name is preferred to them.
#define ABREAST_MIXED(Result, name)                                                   \
  template <class... T>                                                               \
  auto name(T... x) -> __abreast::ForNumbers<decltype((Result)name##f(x...)), T...> { \
    return name(double(x)...);                                                        \
  }                                                                                   \
  namespace std {                                                                     \
  using ::name;                                                                       \
  using ::name##f;                                                                    \
  }
#define ABREAST_UNARY_AS(Double, Float, name)       \
  extern "C" Double name(double) noexcept;          \
  extern "C" Float name##f(float) noexcept;         \
  inline Float name(float x) { return name##f(x); } \
  ABREAST_MIXED(Double, name)
#define ABREAST_UNARY(name) ABREAST_UNARY_AS(double, float, name)
#define ABREAST_BINARY(name)                                    \
  extern "C" double name(double, double) noexcept;              \
  extern "C" float name##f(float, float) noexcept;              \
  inline float name(float x, float y) { return name##f(x, y); } \
  ABREAST_MIXED(double, name)
#define ABREAST_WITH(name, Double, Float)                       \
  extern "C" double name(double, Double) noexcept;              \
  extern "C" float name##f(float, Float) noexcept;              \
  inline float name(float x, Float y) { return name##f(x, y); } \
  namespace std {                                               \
  using ::name;                                                 \
  }
#define ABREAST_DERIVED(name, result)                       \
  inline double name(double x) { return result; }           \
  inline float name##f(float x) { return name(double(x)); } \
  inline float name(float x) { return name##f(x); }
#define ABREAST_TEST(name)                                   \
  inline bool name(float x) { return __builtin_##name(x); }  \
  inline bool name(double x) { return __builtin_##name(x); } \
  namespace std {                                            \
  using ::name;                                              \
  }
#define ABREAST_MIN_MAX(Result, A, B)                                   \
  inline Result min(A a, B b) { return (Result)b < (Result)a ? b : a; } \
  inline Result max(A a, B b) { return (Result)a < (Result)b ? b : a; }
#define ABREAST_INTEGER_MIN_MAX(T)                    \
  ABREAST_MIN_MAX(T, T, T)                            \
  ABREAST_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  ABREAST_MIN_MAX(unsigned T, T, unsigned T)          \
  ABREAST_MIN_MAX(unsigned T, unsigned T, T)
#define ABREAST_REAL_MIN_MAX(Result, A, B)                           \
  inline Result min(A a, B b) { return fmin((Result)a, (Result)b); } \
  inline Result max(A a, B b) { return fmax((Result)a, (Result)b); }

// clang-format off
ABREAST_UNARY(sin) ABREAST_UNARY(cos) ABREAST_UNARY(tan)
ABREAST_UNARY(asin) ABREAST_UNARY(acos) ABREAST_UNARY(atan)
ABREAST_UNARY(sinh) ABREAST_UNARY(cosh) ABREAST_UNARY(tanh)
ABREAST_UNARY(asinh) ABREAST_UNARY(acosh) ABREAST_UNARY(atanh)
ABREAST_UNARY(exp) ABREAST_UNARY(exp2) ABREAST_UNARY(exp10) ABREAST_UNARY(expm1)
ABREAST_UNARY(log) ABREAST_UNARY(log2) ABREAST_UNARY(log10) ABREAST_UNARY(log1p) ABREAST_UNARY(logb)
ABREAST_UNARY(sqrt) ABREAST_UNARY(cbrt) ABREAST_UNARY(fabs)
ABREAST_UNARY(erf) ABREAST_UNARY(erfc) ABREAST_UNARY(tgamma) ABREAST_UNARY(lgamma)
ABREAST_UNARY(j0) ABREAST_UNARY(j1) ABREAST_UNARY(y0) ABREAST_UNARY(y1)
ABREAST_UNARY(floor) ABREAST_UNARY(ceil) ABREAST_UNARY(trunc)
ABREAST_UNARY(round) ABREAST_UNARY(rint) ABREAST_UNARY(nearbyint)
ABREAST_UNARY_AS(long, long, lround) ABREAST_UNARY_AS(long long, long long, llround)
ABREAST_UNARY_AS(long, long, lrint) ABREAST_UNARY_AS(long long, long long, llrint)
ABREAST_UNARY_AS(int, int, ilogb)
ABREAST_BINARY(pow) ABREAST_BINARY(atan2) ABREAST_BINARY(hypot) ABREAST_BINARY(fmod) ABREAST_BINARY(remainder)
ABREAST_BINARY(fmin) ABREAST_BINARY(fmax) ABREAST_BINARY(fdim) ABREAST_BINARY(copysign) ABREAST_BINARY(nextafter)
ABREAST_WITH(ldexp, int, int) ABREAST_WITH(scalbn, int, int) ABREAST_WITH(scalbln, long, long)
ABREAST_WITH(frexp, int*, int*) ABREAST_WITH(modf, double*, float*)
ABREAST_TEST(isnan) ABREAST_TEST(isinf) ABREAST_TEST(isfinite) ABREAST_TEST(signbit)

ABREAST_DERIVED(rsqrt, 1 / sqrt(x))
ABREAST_DERIVED(rcbrt, 1 / cbrt(x))
ABREAST_DERIVED(sinpi, __abreast::sin_of_half_turns(x, 0))
ABREAST_DERIVED(cospi, __abreast::sin_of_half_turns(x, 1))
ABREAST_DERIVED(normcdf, erfc(-x / sqrt(2.0)) / 2)

ABREAST_INTEGER_MIN_MAX(int) ABREAST_INTEGER_MIN_MAX(long) ABREAST_INTEGER_MIN_MAX(long long)
ABREAST_REAL_MIN_MAX(float, float, float) ABREAST_REAL_MIN_MAX(double, double, double)
ABREAST_REAL_MIN_MAX(double, float, double) ABREAST_REAL_MIN_MAX(double, double, float)

extern "C" {
  // clang-format on
  double fma(double, double, double) noexcept;
  float fmaf(float, float, float) noexcept;
  double remquo(double, double, int*) noexcept;
  float remquof(float, float, int*) noexcept;
  void sincos(double, double*, double*) noexcept;
  void sincosf(float, float*, float*) noexcept;
  double jn(int, double) noexcept;
  float jnf(int, float) noexcept;
  double yn(int, double) noexcept;
  float ynf(int, float) noexcept;
  double nan(const char*) noexcept;
  float nanf(const char*) noexcept;
  int abs(int) noexcept;
  long labs(long) noexcept;
  long long llabs(long long) noexcept;
}

inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
ABREAST_MIXED(double, fma)

inline float pow(float x, int y) { return powf(x, y); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline float rhypotf(float x, float y) { return rhypot(x, y); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline float rnorm3df(float x, float y, float z) { return rnorm3d(x, y, z); }
inline float fdividef(float x, float y) { return x / y; }

inline long abs(long x) { return labs(x); }
inline long long abs(long long x) { return llabs(x); }
inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

namespace std {
using ::abs;
using ::labs;
using ::llabs;
}  // namespace std

#undef ABREAST_REAL_MIN_MAX
#undef ABREAST_INTEGER_MIN_MAX
#undef ABREAST_MIN_MAX
#undef ABREAST_TEST
#undef ABREAST_DERIVED
#undef ABREAST_WITH
#undef ABREAST_BINARY
#undef ABREAST_UNARY
#undef ABREAST_UNARY_AS
#undef ABREAST_MIXED
