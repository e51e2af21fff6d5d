// Centres and multiplies in float32, for GPUs with few float64 units. It follows arithmetic.hpp.

using namespace abreast_cov;

// Stands for columns that are not all float32, or which have weights. They are centred in float64.
struct Any {};

// One thread's rows of one column, centred and scaled, `Size` at a time. What `fetch` reads is not needed
// until `store`, a tile later.
template <class Value, int Size>
class Feed {
 public:
  __device__ Feed(Column column, Column, Mean mean, double scale, int rows)
      : at_(column.address),
        step_(column.step),
        left_(column.type == nothing ? 0 : rows),
        scale_(static_cast<float>(scale)),
        high_(static_cast<float>(mean.high * scale)),
        low_(static_cast<float>((mean.high * scale - high_) + mean.low * scale)) {}

  __device__ void fetch() {
#pragma unroll
    for (int each = 0; each < Size; ++each, at_ += step_) {
      if (each < left_) values_[each] = __ldg(reinterpret_cast<const float*>(at_));
    }
  }

  __device__ void store(float* slots, int spacing) {
#pragma unroll
    for (int each = 0; each < Size; ++each)
      slots[each * spacing] = each < left_ ? (values_[each] * scale_ - high_) - low_ : 0;
    left_ -= Size;
  }

 private:
  unsigned long long at_;
  Count step_;
  int left_;
  float scale_, high_, low_;
  float values_[Size] = {};
};

// To float32's precision, and with no float64 arithmetic for any but the tiniest weights.
__device__ double rough_root(double weight) {
  const int half = exponent_of(weight) >> 1;
  if (half < -511) return root_of(weight);
  const Count near_one = __double_as_longlong(weight) - 2 * half * (1LL << 52);
  const float root = sqrtf(float_from(static_cast<unsigned>((near_one >> 29) - ((1023LL - 127) << 23))));
  return __longlong_as_double((Count{__float_as_int(root)} << 29) + (1023 - 127 + half) * (1LL << 52));
}

template <int Size>
class Feed<Any, Size> {
 public:
  __device__ Feed(Column column, Column weights, Mean mean, double scale, int rows)
      : column_(column),
        weights_(weights),
        mean_(mean),
        scale_(scale),
        left_(column.type == nothing ? 0 : rows) {}

  __device__ void fetch() {}

  __device__ void store(float* slots, int spacing) {
    double values[Size] = {};
    if (left_ > 0) {
      read_values(column_, left_, 0, values);
#pragma unroll
      for (int each = 0; each < Size; ++each) values[each] = centred(values[each], mean_);
      if (weights_.type != nothing) weigh(values);
    }
#pragma unroll
    for (int each = 0; each < Size; ++each)
      slots[each * spacing] = each < left_ ? static_cast<float>(values[each] * scale_) : 0;
    column_ = from_row(column_, Size), weights_ = from_row(weights_, Size), left_ -= Size;
  }

 private:
  __device__ void weigh(double (&values)[Size]) const {
    double weights[Size];
    read_values({weights_.address, weights_.step, float64}, left_, 1, weights);
#pragma unroll
    for (int each = 0; each < Size; ++each)
      values[each] = is_zero(weights[each]) ? 0 : rough_root(weights[each]) * values[each];
  }

  Column column_;
  Column weights_;
  Mean mean_;
  double scale_;
  int left_;
};

// One thread's products of `side` columns with as many others. Its columns come in one or two runs, half a
// panel apart, so that neighbouring threads read neighbouring memory.
template <int Width>
struct Square {
  static constexpr int side = single_side(Width);
  static constexpr int run = side < 4 ? side : 4;
  static constexpr int along = Width / side;

  struct alignas(4 * run) Run {
    float values[run];
  };

  // Each pointer is to one row of a tile. A diagonal has no use for the quarter above it.
  template <bool IsDiagonal>
  __device__ void add(const float* row_down, const float* row_across) {
    Run a[side / run];
    Run b[side / run];
#pragma unroll
    for (int each = 0; each < side / run; ++each) {
      a[each] = *reinterpret_cast<const Run*>(row_down + column_of(down, each * run));
      b[each] = *reinterpret_cast<const Run*>(row_across + column_of(across, each * run));
    }
#pragma unroll
    for (int each = 0; each < side * side; ++each) {
      const int i = each % side;
      const int j = each / side;
      if (!IsDiagonal || i / run >= j / run)
        recent[each] += a[i / run].values[i % run] * b[j / run].values[j % run];
    }
  }

  __device__ void settle() {
#pragma unroll
    for (int each = 0; each < side * side; ++each) sums[each] += recent[each], recent[each] = 0;
  }

  __device__ static int column_of(int place, int each) {
    return place * run + each % run + each / run * Width / 2;
  }
  __device__ int entry_of(int each) const {
    return column_of(down, each % side) + column_of(across, each / side) * Width;
  }

  int down = 0;
  int across = 0;
  float recent[side * side] = {};
  float sums[side * side] = {};
};

// Columns come in panels of `Width`. A block takes one pair of panels and `span` rows, and writes Width x
// Width products of centred values, each in units of 2 to the power of its column's `exponents`.
//
// One tile is multiplied while the next is on its way from memory. Where a panel has fewer squares than the
// block has threads, teams of threads share out a tile's rows.
template <class Value, int Width>
__global__ void __launch_bounds__(block_threads, single_side(Width) == 8 ? 1 : 2)
    multiply_in_single(float* parts, const Column* columns, int count, Count first_row, Count rows, int span,
                       int first_pair, bool lies_by_rows, bool has_weights, const Mean* means,
                       const int* exponents) {
  constexpr int feeds = Width == widest_panel ? 2 : 1;
  constexpr int tile_rows = single_tile_rows(Width);
  constexpr int teams = single_teams(Width);
  // The padding spreads one column's rows over the banks.
  constexpr int pitch = Width < 16 ? Width : Width + 4;
  constexpr int tile_size = feeds * tile_rows * pitch;
  __shared__ float4 shared[2 * tile_size / 4];
  float* const tiles = reinterpret_cast<float*>(shared);
  int panels[2];
  find_in_triangle(first_pair + blockIdx.x, panels[0], panels[1]);
  const bool is_diagonal = feeds == 1 || panels[0] == panels[1];

  // Neighbouring threads read neighbouring columns, or where the data lies by columns, neighbouring rows.
  constexpr int lanes = block_threads / Width;
  const int place = lies_by_rows ? threadIdx.x % Width : threadIdx.x / lanes;
  const int lane = lies_by_rows ? threadIdx.x / Width : threadIdx.x % lanes;
  const int own_rows = min(Count{span}, rows - Count{span} * blockIdx.y);
  using OwnFeed = Feed<Value, tile_rows / lanes>;
  const auto feed_for = [&](int panel, bool is_used) {
    const int number = min(panel * Width + place, count - 1);
    const Count first = first_row + Count{span} * blockIdx.y + lane;
    OwnFeed feed(from_row(columns[number], first, lanes),
                 has_weights ? from_row(columns[count], first, lanes) : Column{}, means[number],
                 power_of_two(-exponents[number]),
                 is_used && panel * Width + place < count ? (own_rows - lane + lanes - 1) / lanes : 0);
    feed.fetch();
    return feed;
  };
  auto one = feed_for(panels[0], true);
  auto other = feed_for(panels[1], !is_diagonal);

  using Own = Square<Width>;
  constexpr int squares = Own::along * Own::along;
  const int team = threadIdx.x / squares;
  const int number = threadIdx.x % squares;
  Own square{number % Own::along, number / Own::along};
  for (int tile_number = 0; tile_number * tile_rows < own_rows; ++tile_number) {
    float* const tile = tiles + tile_number % 2 * tile_size;
    one.store(tile + lane * pitch + place, lanes * pitch), one.fetch();
    if (!is_diagonal) other.store(tile + (tile_rows + lane) * pitch + place, lanes * pitch), other.fetch();
    __syncthreads();
    const float* const own = tile + team * pitch;
    if (is_diagonal) {
#pragma unroll 8
      for (int row = 0; row < tile_rows; row += teams)
        square.template add<true>(own + row * pitch, own + row * pitch);
    } else {
#pragma unroll 8
      for (int row = 0; row < tile_rows; row += teams)
        square.template add<false>(own + row * pitch, own + (tile_rows + row) * pitch);
    }
    if ((tile_number + 1) % (single_recent_terms * teams / tile_rows) == 0) square.settle();
  }
  square.settle();

  for (int half = block_threads / 2; half >= squares; half /= 2) {
    __syncthreads();
    if (threadIdx.x / half == 1) {
#pragma unroll
      for (int each = 0; each < Own::side * Own::side; ++each)
        tiles[each * half + threadIdx.x - half] = square.sums[each];
    }
    __syncthreads();
    if (threadIdx.x / half == 0) {
#pragma unroll
      for (int each = 0; each < Own::side * Own::side; ++each)
        square.sums[each] += tiles[each * half + threadIdx.x];
    }
  }
  if (team != 0) return;
  float* const part = parts + (Count{blockIdx.y} * gridDim.x + blockIdx.x) * Width * Width;
#pragma unroll
  for (int each = 0; each < Own::side * Own::side; ++each) part[square.entry_of(each)] = square.sums[each];
}

// Adds those parts to the products, in float64, with what the merging of means lacks. Threads that differ in
// y share out the spans.
__global__ void add_up_single_parts(double* products, const float* parts, const int* exponents,
                                    const double* lacking, int count, int panel, int first_pair, int spans) {
  __shared__ double shares[block_threads];
  int down = 0;
  int across = 0;
  find_in_triangle(first_pair + blockIdx.y, down, across);
  const int entry = blockIdx.x * blockDim.x + threadIdx.x;
  const Count i = down * panel + entry % panel;
  const Count j = across * panel + entry / panel;
  const bool is_kept = j <= i && i < count;
  double sum = 0;
#pragma unroll 4
  for (Count span = threadIdx.y; span < spans && is_kept; span += blockDim.y)
    sum += parts[(span * gridDim.y + blockIdx.y) * panel * panel + entry];
  shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0 || !is_kept) return;
  for (int other = 1; other < blockDim.y; ++other) sum += shares[other * blockDim.x + threadIdx.x];
  products[i + j * count] +=
      sum * power_of_two(exponents[i]) * power_of_two(exponents[j]) + lacking[i] * lacking[j];
}
