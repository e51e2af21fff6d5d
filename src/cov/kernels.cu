// It follows arithmetic.hpp.

using namespace abreast_cov;

constexpr int a_thread = tile_values / block_threads;
// That of a constant column, below any product of three doubles.
constexpr int no_reach = -4000;

// The rows of some columns, in tiles of `width` columns. Each thread reads one column of a tile. Neighbouring
// threads take neighbouring columns, or where the data lies by columns, neighbouring rows.
struct Tiles {
  __device__ Tiles(const Column* columns, int count, Count first_row, Count row_count, int tile_width,
                   bool lies_by_rows, bool has_weights)
      : rows(row_count),
        width(tile_width),
        lanes(block_threads / width),
        place(lies_by_rows ? threadIdx.x % width : threadIdx.x / lanes),
        lane(lies_by_rows ? threadIdx.x / width : threadIdx.x % lanes),
        number(blockIdx.y * width + place),
        column(number < count ? from_row(columns[number], first_row) : Column{}),
        weights(has_weights ? from_row(columns[count], first_row) : Column{}) {}

  __device__ int height() const { return lanes * a_thread; }

  // Past the last row it repeats that one, so that no read waits for a branch.
  __device__ void read(Column from, Count first, double (&values)[a_thread]) const {
    with_type(from.type, [&](auto zero) {
      for (int each = 0; each < a_thread; ++each) {
        const Count row = min(first + lane + each * lanes, rows - 1);
        values[each] =
            from.type == nothing
                ? 0
                : widened(*reinterpret_cast<const decltype(zero)*>(from.address + row * from.step));
      }
    });
  }

  __device__ double value_at(Count row) const {
    double value = 0;
    if (column.type != nothing)
      with_type(column.type, [&](auto zero) {
        value = widened(*reinterpret_cast<const decltype(zero)*>(column.address + row * column.step));
      });
    return value;
  }

  // Gives `use` each row's place in the tile, its value and its weight, which is 0 past the last row.
  template <class Use>
  __device__ void for_rows_from(Count first, const Use& use) const {
    double values[a_thread];
    double its_weights[a_thread];
    read(column, first, values);
    if (weights.type != nothing) read(weights, first, its_weights);
    for (int each = 0; each < a_thread; ++each) {
      const int row = lane + each * lanes;
      use(row, values[each], first + row >= rows ? 0 : weights.type != nothing ? its_weights[each] : 1);
    }
  }

  // The column's total, in its lane 0.
  __device__ double total(double part, double* scratch) const {
    return combined(part, scratch, [](double one, double other) { return one + other; });
  }

  template <class Number, class Combine>
  __device__ Number combined(Number part, Number* scratch, const Combine& combine) const {
    __syncthreads();
    scratch[place * lanes + lane] = part;
    __syncthreads();
    for (int other = 1; other < lanes && lane == 0; ++other)
      part = combine(part, scratch[place * lanes + other]);
    return part;
  }

  Count rows;
  int width, lanes, place, lane, number;
  Column column, weights;
};

// Sums the distances from one row, which keeps a constant column's mean exact, over one tile in `every`. Each
// block writes its sums, its weight, and that row's values.
__global__ void sum_columns(double* parts, const Column* columns, int count, Count first_row, Count rows,
                            int width, bool lies_by_rows, bool has_weights, Count anchor_row, int every) {
  __shared__ double scratch[block_threads];
  const Tiles tiles(columns, count, first_row, rows, width, lies_by_rows, has_weights);
  const double anchor = tiles.value_at(anchor_row);
  double sum = 0;
  double weight = 0;
  for (Count first = Count{every} * blockIdx.x * tiles.height(); first < rows;
       first += Count{every} * gridDim.x * tiles.height())
    tiles.for_rows_from(first, [&](int, double value, double its_weight) {
      sum += weighted(its_weight, value - anchor), weight += its_weight;
    });
  sum = tiles.total(sum, scratch);
  weight = tiles.total(weight, scratch);
  if (tiles.lane != 0 || tiles.number >= count) return;
  double* const own = parts + 3 * (Count{count} * blockIdx.x + tiles.number);
  own[0] = sum, own[1] = weight, own[2] = anchor;
}

// A warp for each column.
__global__ void find_means(Mean* means, const double* parts, int count, int blocks) {
  const Count number = blockIdx.x;
  double sum = 0;
  double weight = 0;
  for (Count block = threadIdx.x; block < blocks; block += 32)
    sum += parts[3 * (block * count + number)], weight += parts[3 * (block * count + number) + 1];
  for (int distance = 16; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0U, sum, distance), weight += __shfl_down_sync(~0U, weight, distance);
  if (threadIdx.x == 0) means[number] = exact_sum(parts[3 * number + 2], sum / weight);
}

// The float32 products' first pass, over every row, in three float64 operations a value. Each block writes
// its sums of distances from one row, the exponent of their largest weighted square, and that row's values.
__global__ void survey_columns(double* parts, const Column* columns, int count, Count first_row, Count rows,
                               int width, bool lies_by_rows, bool has_weights, Count anchor_row) {
  __shared__ double sums[block_threads];
  __shared__ int reaches[block_threads];
  const Tiles tiles(columns, count, first_row, rows, width, lies_by_rows, has_weights);
  const double anchor = tiles.value_at(anchor_row);
  double sum = 0;
  int reach = no_reach;
  for (Count first = Count{blockIdx.x} * tiles.height(); first < rows && tiles.column.type != nothing;
       first += Count{gridDim.x} * tiles.height())
    tiles.for_rows_from(first, [&](int, double value, double weight) {
      if (is_zero(weight)) return;
      const double distance = value - anchor;
      sum += weight * distance;
      if (!is_zero(distance)) reach = max(reach, exponent_of(weight) + 2 * exponent_of(distance));
    });
  sum = tiles.total(sum, sums);
  reach = tiles.combined(reach, reaches, [](int one, int other) { return max(one, other); });
  if (tiles.lane != 0 || tiles.number >= count) return;
  double* const own = parts + 3 * (Count{count} * blockIdx.x + tiles.number);
  own[0] = sum, own[1] = reach, own[2] = anchor;
}

// A warp for each column.
__global__ void find_means_and_scales(Mean* means, int* exponents, const double* parts, int count, int blocks,
                                      double weight, int most_exponent) {
  const Count number = blockIdx.x;
  double sum = 0;
  int reach = no_reach;
  for (Count block = threadIdx.x; block < blocks; block += 32) {
    const double* const part = parts + 3 * (block * count + number);
    sum += part[0], reach = max(reach, static_cast<int>(part[1]));
  }
  for (int distance = 16; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0U, sum, distance), reach = max(reach, __shfl_down_sync(~0U, reach, distance));
  if (threadIdx.x != 0) return;
  means[number] = exact_sum(parts[3 * number + 2], sum / weight);
  exponents[number] = reach == no_reach ? 0 : max(-most_exponent, min(reach / 2, most_exponent));
}

// Adds up the parts of centre_and_multiply, and moves from `near` to the true mean. Threads that differ in y
// share out the spans.
__global__ void add_up_parts(double* products, Mean* means, const double* parts, const Mean* near, int count,
                             int panel, int folds, int spans, double weight) {
  __shared__ double shares[3][adding_side][adding_side];
  const int i = blockIdx.x * adding_side + threadIdx.x;
  const int j = blockIdx.y;
  if (j >= (blockIdx.x + 1) * adding_side) return;
  const bool is_kept = j <= i && i < count;
  const auto part_for = [&](int down, int across) {
    return Count{down * (down + 1) / 2 + across} * (panel + 1) * panel;
  };
  const Count starts[3] = {part_for(i / panel, j / panel) + i % panel + j % panel * panel,
                           part_for(i / panel, i / panel) + i % panel + panel * panel,
                           part_for(j / panel, j / panel) + j % panel + panel * panel};
  const Count span_values = part_for((count + panel - 1) / panel, 0);
  double sums[3] = {};
#pragma unroll 4
  for (int each = threadIdx.y; each < spans * folds && is_kept; each += blockDim.y) {
    const int shift = each % folds * (panel / folds);
    const double* const part = parts + each / folds * span_values + shift;
    sums[0] += part[starts[0] + shift * panel], sums[1] += part[starts[1]], sums[2] += part[starts[2]];
  }
  for (int each = 0; each < 3; ++each) shares[each][threadIdx.y][threadIdx.x] = sums[each];
  __syncthreads();
  if (threadIdx.y != 0 || !is_kept) return;
  for (int each = 0; each < 3; ++each) {
    for (int other = 1; other < blockDim.y; ++other) sums[each] += shares[each][other][threadIdx.x];
  }
  // An infinity that the sample missed makes a NaN, as one that it met does.
  const double product =
      isfinite(sums[1] + sums[2]) ? sums[0] - sums[1] * (sums[2] / weight) : float_from(0x7FC00000);
  products[i + j * count] = i == j && product < 0 ? 0 : product;
  if (i == j) means[i] = exact_sum(near[i].high, sums[1] / weight);
}

__global__ void centre(double* out, const Column* columns, int count, Count first_row, Count rows, int width,
                       bool lies_by_rows, bool has_weights, const Mean* means) {
  const Tiles tiles(columns, count, first_row, rows, width, lies_by_rows, has_weights);
  if (tiles.number >= count) return;
  const Mean mean = means[tiles.number];
  const Count first = Count{blockIdx.x} * tiles.height();
  tiles.for_rows_from(first, [&](int row, double value, double weight) {
    if (first + row < rows)
      out[(first + row) * count + tiles.number] = weighted(root_of(weight), centred(value, mean));
  });
}

__global__ void merge_means(Mean* means, double* lacking, const Mean* others, int count, double weight,
                            double other_weight) {
  const int number = blockIdx.x * block_threads + threadIdx.x;
  if (number < count) lacking[number] = merge_mean(means[number], weight, others[number], other_weight);
}

// These two have a row of blocks for each line of the matrix, as far as a grid allows.
__global__ void merge_products(double* products, const double* others, const double* lacking, int count) {
  const Count i = blockIdx.x * block_threads + threadIdx.x;
  for (Count j = blockIdx.y; j <= i && i < count; j += gridDim.y)
    products[i + j * count] += others[i + j * count] + lacking[i] * lacking[j];
}

__global__ void write_result(void* out, const double* products, int variables, bool is_complex,
                             bool is_correlation, bool is_single, double divisor) {
  const Count j = blockIdx.x * block_threads + threadIdx.x;
  for (Count i = blockIdx.y; i < variables && j < variables; i += gridDim.y)
    write_entry(out, products, {variables, is_complex, is_correlation, is_single}, divisor, i, j);
}
