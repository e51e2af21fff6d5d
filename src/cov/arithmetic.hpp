#ifndef ABREAST_COV_ARITHMETIC
#define ABREAST_COV_ARITHMETIC

// What the host and the kernels both compute. It is the start of the kernels' source too.

#include <math.h>    // NOLINT(modernize-deprecated-headers): kernels have no std::
#include <string.h>  // NOLINT(modernize-deprecated-headers)

#ifdef __CUDACC__
#define ABREAST_BOTH __device__ inline
#else
#define ABREAST_BOTH inline
#endif

namespace abreast_cov {

using Count = long long;

/// The types that are read. `nothing` is a real number's imaginary part.
enum Type : int {
  nothing,
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64
};

ABREAST_BOTH float float_from(unsigned bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

struct Nothing {};
struct Boolean {
  unsigned char bits;
};
struct Half {
  unsigned short bits;
};
struct BrainHalf {
  unsigned short bits;
};

template <class Number>
ABREAST_BOTH double widened(Number number) {
  return static_cast<double>(number);
}
ABREAST_BOTH double widened(Nothing) { return 0; }
ABREAST_BOTH double widened(Boolean value) { return value.bits != 0 ? 1 : 0; }
ABREAST_BOTH double widened(BrainHalf value) { return float_from(unsigned{value.bits} << 16); }
ABREAST_BOTH double widened(Half value) {
  const unsigned exponent = value.bits >> 10 & 31U;
  const unsigned fraction = value.bits & 1023U;
  const float size = exponent == 0
                         ? static_cast<float>(fraction) / (1 << 24)
                         : float_from((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  return value.bits >> 15 != 0 ? -size : size;
}

/// Calls `action` with a value of that type.
template <class Action>
ABREAST_BOTH void with_type(Type type, const Action& action) {
  switch (type) {
    case nothing:
      return action(Nothing{});
    case boolean:
      return action(Boolean{});
    case int8:
      return action(static_cast<signed char>(0));
    case int16:
      return action(short{});
    case int32:
      return action(0);
    case int64:
      return action(0LL);
    case uint8:
      return action(static_cast<unsigned char>(0));
    case uint16:
      return action(static_cast<unsigned short>(0));
    case uint32:
      return action(0U);
    case uint64:
      return action(0ULL);
    case float16:
      return action(Half{});
    case bfloat16:
      return action(BrainHalf{});
    case float32:
      return action(0.0F);
    case float64:
      return action(0.0);
  }
}

/// One variable in a device's memory.
struct Column {
  unsigned long long address;
  Count step;  // in bytes
  Type type;
};

/// With one row in `spacing`.
ABREAST_BOTH Column from_row(Column column, Count first, int spacing = 1) {
  return {column.address + first * column.step, spacing * column.step, column.type};
}

#ifdef __CUDACC__
/// A column's first values, of which it has `rows`. Past the last it repeats that one, so that no read waits
/// for a branch.
template <int Size>
__device__ void read_values(Column from, int rows, double for_nothing, double (&values)[Size]) {
  with_type(from.type, [&](auto zero) {
#pragma unroll
    for (int each = 0; each < Size; ++each) {
      const auto* value =
          reinterpret_cast<const decltype(zero)*>(from.address + min(each, rows - 1) * from.step);
      values[each] = from.type == nothing ? for_nothing : widened(*value);
    }
  });
}

/// These three work on the bits, which spares the float64 units. The exponent of 0 is -1023.
__device__ inline bool is_zero(double value) { return (__double_as_longlong(value) & ~0ULL >> 1) == 0; }
__device__ inline int exponent_of(double value) { return (__double_as_longlong(value) >> 52 & 2047) - 1023; }
__device__ inline double power_of_two(int exponent) {
  return __longlong_as_double(Count{exponent + 1023} << 52);
}
#endif

/// A mean and its rounding error. Means far from 0 would otherwise spoil the differences between them.
struct Mean {
  double high;
  double low;
};

ABREAST_BOTH Mean exact_sum(double one, double other) {
  const double sum = one + other;
  const double part = sum - one;
  return {sum, isfinite(sum) ? (one - (sum - part)) + (other - part) : 0};
}

ABREAST_BOTH double centred(double value, Mean mean) { return (value - mean.high) - mean.low; }

/// A row with no weight is left out, whatever it holds.
ABREAST_BOTH double weighted(double weight, double value) { return weight == 0 ? 0 : weight * value; }

ABREAST_BOTH double root_of(double weight) { return weight == 1 || weight == 0 ? weight : sqrt(weight); }

/// Takes other rows into a mean. The products of two variables' results are what their two sets' own sums
/// lack.
ABREAST_BOTH double merge_mean(Mean& mean, double weight, Mean other, double other_weight) {
  if (weight == 0) {
    mean = other;
    return 0;
  }
  const double share = other_weight / (weight + other_weight);
  const double distance = (other.high - mean.high) + (other.low - mean.low);
  // From the heavier side, so that a light outlier's rounding stays light.
  const Mean from = share <= 0.5 ? mean : other;
  mean =
      exact_sum(from.high, from.low + distance * (share <= 0.5 ? share : -weight / (weight + other_weight)));
  return distance * sqrt(weight * share);
}

/// What is made of the sums of centred products. Complex variables have all their real parts first.
struct Outcome {
  int variables;
  bool is_complex;
  bool is_correlation;
  bool is_single;
};

/// The place of a triangle's entry, counted by rows.
ABREAST_BOTH void find_in_triangle(int entry, int& down, int& across) {
  for (down = 0, across = entry; across > down;) across -= ++down;
}

/// Only the lower triangle is kept, by columns.
ABREAST_BOTH double product_at(const double* products, Count columns, Count i, Count j) {
  return i >= j ? products[i + j * columns] : products[j + i * columns];
}

ABREAST_BOTH double correlation(double product, double one, double other) {
  // The root of a square is exact, so equal variables give exactly 1.
  const double both = one * other;
  const double ratio = product / (both > 1e-290 && both < 1e290 ? sqrt(both)
                                  : one == other                ? one
                                                                : sqrt(one) * sqrt(other));
  return ratio > 1 ? 1 : ratio < -1 ? -1 : ratio;
}

ABREAST_BOTH void write_entry(void* out, const double* products, Outcome outcome, double divisor, Count i,
                              Count j) {
  const Count count = outcome.variables;
  const int parts = outcome.is_complex ? 2 : 1;
  const auto at = [&](Count row, Count column) { return product_at(products, parts * count, row, column); };
  const auto real = [&](Count row, Count column) {
    return at(row, column) + (outcome.is_complex ? at(count + row, count + column) : 0);
  };
  for (int part = 0; part < parts; ++part) {
    const double sum = part == 0 ? real(i, j) : at(count + i, j) - at(i, count + j);
    const double value = outcome.is_correlation ? correlation(sum, real(i, i), real(j, j)) : sum / divisor;
    const Count place = (i * count + j) * parts + part;
    if (outcome.is_single) static_cast<float*>(out)[place] = static_cast<float>(value);
    if (!outcome.is_single) static_cast<double*>(out)[place] = value;
  }
}

/// A kernel's block has this many threads, and takes this many values at a time, from up to this many
/// columns.
[[maybe_unused]] constexpr int block_threads = 256;
[[maybe_unused]] constexpr int tile_values = 2048;
[[maybe_unused]] constexpr int widest_tile = 64;

/// The same for the fused kernel. Its two tiles fill the 64 KiB that every GPU allows a block.
[[maybe_unused]] constexpr int fused_threads = 512;
[[maybe_unused]] constexpr int fused_tile_values = 4096;
[[maybe_unused]] constexpr int narrowest_panel = 16;
[[maybe_unused]] constexpr int widest_panel = 128;

/// The fused kernel's parts are added up by blocks of this many threads each way.
[[maybe_unused]] constexpr int adding_side = 16;

/// The float32 kernel's running sums take this many terms, and are then added to others.
[[maybe_unused]] constexpr int single_recent_terms = 32;

/// For its panels of that width: the side of a thread's square of products, how many threads have the same
/// square, and a tile's rows.
ABREAST_BOTH constexpr int single_side(int width) { return width >= 64 ? 8 : width >= 4 ? 4 : width; }
ABREAST_BOTH constexpr int single_teams(int width) {
  return block_threads * single_side(width) * single_side(width) / (width * width);
}
ABREAST_BOTH constexpr int single_tile_rows(int width) {
  return fused_tile_values / width / (width == widest_panel ? 2 : 1);
}

}  // namespace abreast_cov

#endif
