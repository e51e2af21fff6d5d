// Centres and multiplies in one pass, on the float64 tensor cores. It follows arithmetic.hpp.

using namespace abreast_cov;

// Stands for columns whose types differ, or which have weights.
struct Any {};

// One thread's rows of one column, `Size` at a time. What `fetch` reads is not needed until `store`, a tile
// later.
template <class Value, int Size>
class Feed {
 public:
  __device__ Feed(Column column, double origin, Count first, int rows, int spacing)
      : at_(column.address + first * column.step),
        step_(spacing * column.step),
        origin_(origin),
        left_(column.type == nothing ? 0 : (rows + spacing - 1) / spacing) {}

  __device__ void fetch() {
#pragma unroll
    for (int each = 0; each < Size; ++each, at_ += step_) {
      if (each < left_) values_[each] = __ldg(reinterpret_cast<const Value*>(at_));
    }
  }

  // Gives their sum.
  __device__ double store(double* slots) {
    double sum = 0;
#pragma unroll
    for (int each = 0; each < Size; ++each)
      sum += slots[each * fused_threads] = each < left_ ? values_[each] - origin_ : 0;
    left_ -= Size;
    return sum;
  }

  __device__ void weigh_by(Column, Count, int) {}

 private:
  unsigned long long at_;
  Count step_;
  double origin_;
  int left_;
  Value values_[Size] = {};
};

template <int Size>
class Feed<Any, Size> {
 public:
  __device__ Feed(Column column, double origin, Count first, int rows, int spacing)
      : column_(from_row(column, first, spacing)), origin_(origin), left_((rows + spacing - 1) / spacing) {}

  __device__ void fetch() {}

  __device__ double store(double* slots) {
    double values[Size] = {};
    double weights[Size] = {};
    if (left_ > 0) read_values(column_, left_, 0, values), read_values(weights_, left_, 1, weights);
    double sum = 0;
#pragma unroll
    for (int each = 0; each < Size; ++each) {
      const double weight = each < left_ ? weights[each] : 0;
      sum += weighted(weight, values[each] - origin_);
      slots[each * fused_threads] = weighted(root_of(weight), values[each] - origin_);
    }
    column_ = from_row(column_, Size), weights_ = from_row(weights_, Size), left_ -= Size;
    return sum;
  }

  __device__ void weigh_by(Column weights, Count first, int spacing) {
    weights_ = from_row(weights, first, spacing);
  }

 private:
  Column column_;
  Column weights_{};
  double origin_;
  int left_;
};

// Where a value lies in a tile. The swizzle spreads four rows of one column over the banks.
template <int Width>
__device__ int slot_of(int row, int column) {
  return row * Width + (column ^ row % 4 * 4);
}

// A warp's products of 16 * Side columns with as many others, held as mma.m16n8k4 spreads them over its
// lanes.
template <int Width, int Side>
struct Square {
  // Each pointer is to four rows of a tile.
  __device__ void add(const double* rows_down, const double* rows_across) {
#if __CUDA_ARCH__ >= 800
    double2 a[Side];
    double2 b[Side];
#pragma unroll
    for (int i = 0; i < Side; ++i) {
      const int own = slot_of<Width>(threadIdx.x % 4, threadIdx.x % 32 / 4 * 2) + 16 * i;
      a[i] = *reinterpret_cast<const double2*>(rows_down + down + own);
      b[i] = *reinterpret_cast<const double2*>(rows_across + across + own);
    }
#pragma unroll
    for (int each = 0; each < 2 * Side * Side; ++each) {
      const double2 left = a[each / 2 / Side];
      const double right = each % 2 == 0 ? b[each / 2 % Side].x : b[each / 2 % Side].y;
      double* const c = sums + 4 * each;
#if __CUDA_ARCH__ >= 900
      asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
          : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
          : "d"(left.x), "d"(left.y), "d"(right));
#else
      asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%4}, {%6}, {%0,%1};"
          "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2,%3}, {%5}, {%6}, {%2,%3};"
          : "+&d"(c[0]), "+&d"(c[1]), "+d"(c[2]), "+d"(c[3])
          : "d"(left.x), "d"(left.y), "d"(right));
#endif
    }
#else
    for (int row = 0; row < 4; ++row) {
#pragma unroll
      for (int each = 0; each < size; ++each)
        sums[each] +=
            rows_down[slot_of<Width>(row, down_of(each))] * rows_across[slot_of<Width>(row, across_of(each))];
    }
#endif
  }

  // The two columns of one of this lane's sums.
  __device__ int down_of(int each) const {
    return down + each / 8 / Side * 16 + threadIdx.x % 32 / 4 * 2 + each / 2 % 2;
  }
  __device__ int across_of(int each) const {
    return across + each / 8 % Side * 16 + threadIdx.x % 4 * 4 + each % 2 * 2 + each / 4 % 2;
  }

  static constexpr int size = 8 * Side * Side;
  int down = 0;
  int across = 0;
  double sums[size] = {};
};

// Columns come in panels of `Width`. A block takes one pair of panels and `span` rows, and writes Width x
// Width products of distances from `near`, and then the distances' sums. Fewer columns than a panel holds are
// laid side by side `folds` times, each time with other rows.
//
// A tile has rows of one panel, or half as many of each of two. One tile is multiplied while the next is on
// its way from memory.
template <class Value, int Width>
__global__ void __launch_bounds__(fused_threads, Width == narrowest_panel ? 2 : 1)
    centre_and_multiply(double* parts, const Column* columns, int count, Count first_row, Count rows,
                        int span, int folds, bool lies_by_rows, bool has_weights, const Mean* near) {
  extern __shared__ double2 shared[];
  double* const tiles = reinterpret_cast<double*>(shared);
  constexpr int half_values = fused_tile_values / 2;
  int panels[2];
  find_in_triangle(blockIdx.x, panels[0], panels[1]);
  const bool is_diagonal = Width < widest_panel || panels[0] == panels[1];

  // Neighbouring threads read neighbouring columns, or where the data lies by columns, neighbouring rows.
  const int width = Width / folds;
  const int lanes = fused_threads / width;
  const int place = lies_by_rows ? threadIdx.x % width : threadIdx.x / lanes;
  const int lane = lies_by_rows ? threadIdx.x / width : threadIdx.x % lanes;
  const int slot = slot_of<Width>(lane / folds, lane % folds * width + place);
  const int own_rows = min(Count{span}, rows - Count{span} * blockIdx.y);
  constexpr int feeds = Width == widest_panel ? 2 : 1;
  constexpr int a_feed = fused_tile_values / fused_threads / feeds;
  const int spacing = is_diagonal ? feeds * lanes : lanes;
  const auto feed_for = [&](int half) {
    const int number = panels[half] * Width + place;
    const int row = lane + (is_diagonal ? half * lanes : 0);
    const Count first = first_row + Count{span} * blockIdx.y + row;
    Feed<Value, a_feed> feed(number < count ? columns[number] : Column{},
                             number < count ? near[number].high : 0, first, own_rows - row, spacing);
    if (has_weights) feed.weigh_by(columns[count], first, spacing);
    feed.fetch();
    return feed;
  };
  auto one = feed_for(0);
  auto other = feeds == 2 ? feed_for(1) : one;

  // Where squares are fewer than warps, teams of warps share out the rows.
  constexpr int side = Width == narrowest_panel ? 1 : 2;
  constexpr int along = Width / 16 / side;
  constexpr int teams = fused_threads / 32 / along / along;
  const int squares = is_diagonal ? along * (along + 1) / 2 : along * along;
  const int team = threadIdx.x / 32 / squares;
  const int number = threadIdx.x / 32 % squares;
  Square<Width, side> square{number / along, number % along};
  if (is_diagonal) find_in_triangle(number, square.down, square.across);
  square.down *= 16 * side, square.across *= 16 * side;

  double sum = 0;
  for (int done = 0, turn = 0; done < own_rows; done += a_feed * spacing, turn ^= 1) {
    double* const tile = tiles + turn * fused_tile_values;
    sum += one.store(tile + slot) + (feeds == 2 ? other.store(tile + half_values + slot) : 0);
    one.fetch();
    if (feeds == 2) other.fetch();
    __syncthreads();
    if (team >= teams) continue;
#pragma unroll 1
    for (int at = 4 * Width * team; at < (is_diagonal ? 2 : 1) * half_values; at += 4 * Width * teams)
      square.add(tile + at, tile + at + (is_diagonal ? 0 : half_values));
  }

  // Teams take turns, so that the rounding is the same each time.
  double* const own = parts + (Count{blockIdx.y} * gridDim.x + blockIdx.x) * (Width + 1) * Width;
  double* const totals = teams == 1 ? own : tiles + fused_threads;
  for (int turn = 0; turn < teams; ++turn) {
    __syncthreads();
    if (turn == 0) tiles[slot] = sum;
    if (team != turn) continue;
#pragma unroll
    for (int each = 0; each < square.size; ++each) {
      const int entry = square.down_of(each) + square.across_of(each) * Width;
      (turn == teams - 1 ? own : totals)[entry] = square.sums[each] + (turn == 0 ? 0 : totals[entry]);
    }
  }
  __syncthreads();
  if (threadIdx.x >= Width) return;
  sum = 0;
  for (int row = 0; row < fused_threads / Width; ++row) sum += tiles[slot_of<Width>(row, threadIdx.x)];
  own[Width * Width + threadIdx.x] = sum;
}
