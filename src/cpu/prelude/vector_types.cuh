// float4 and its kin, with CUDA's sizes and alignments.

#define ABREAST_VECTORS(name, T)                                                \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

ABREAST_VECTORS(char, signed char)
ABREAST_VECTORS(uchar, unsigned char)
ABREAST_VECTORS(short, short)
ABREAST_VECTORS(ushort, unsigned short)
ABREAST_VECTORS(int, int)
ABREAST_VECTORS(uint, unsigned)
ABREAST_VECTORS(long, long)
ABREAST_VECTORS(ulong, unsigned long)
ABREAST_VECTORS(longlong, long long)
ABREAST_VECTORS(ulonglong, unsigned long long)
ABREAST_VECTORS(float, float)
ABREAST_VECTORS(double, double)
#undef ABREAST_VECTORS

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned along_x = 1, unsigned along_y = 1, unsigned along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
