#include "cov/device_sums.hpp"

#include <bit>
#include <map>
#include <mutex>

#include "cov/products.hpp"
#include "generated/cov_arithmetic.hpp"
#include "generated/cov_kernels.hpp"

namespace abreast::detail::cov {
namespace {

using abreast_cov::block_threads;
using abreast_cov::widest_tile;

// Distances from the mean of one row in 32 are, at worst, 33 times the true ones in their squares.
constexpr int sampled_tiles = 32;
// It stays in a large GPU's L2 cache between the kernels that use it.
constexpr Count centred_bytes = Count{16} << 20;
constexpr Count least_centred_rows = 1024;
constexpr Count most_centred_bytes = Count{256} << 20;

// Finding a kernel by its source would cost more than launching it.
Kernel::Launcher launch(const Moments& moments, const char* name, Dim3 grid, Regions reads = {},
                        int threads = block_threads) {
  static auto& mutex = *new std::mutex;
  static auto& kernels = *new std::map<std::pair<std::string, std::string>, Kernel>;
  const std::pair<std::string, std::string> key{moments.runtime.device_info().id, name};
  const std::lock_guard lock(mutex);
  if (!kernels.contains(key))
    kernels.emplace(key, moments.runtime.kernel(std::string(cov_arithmetic).append(cov_kernels), name));
  return kernels.at(
      key)[{.grid = grid, .block = threads, .reads = std::move(reads), .name = std::string("cov ") + name}];
}

Count blocks_for(Count threads) { return (threads + block_threads - 1) / block_threads; }
Dim3 grid_for_square(Count side) {
  return {static_cast<std::size_t>(blocks_for(side)), static_cast<std::size_t>(std::min<Count>(side, 65535))};
}

template <class T>
Array<T> room_for(const Moments& moments, Count count) {
  return moments.runtime.empty<T>(static_cast<std::size_t>(count));
}

}  // namespace

DeviceRows::DeviceRows(const Runtime& runtime, std::span<const Block> blocks, const Block& weights,
                       Count first_row, Regions in)
    : lies_by_rows(std::ranges::max(blocks, {}, &Block::columns).lies_by_rows()),
      has_weights(weights.columns != 0),
      memory(std::move(in)) {
  std::vector<abreast_cov::Column> table;
  const auto describe = [&](const Block& block) {
    for (Count column = 0; column < block.columns; ++column)
      table.push_back({reinterpret_cast<std::uintptr_t>(block.data + first_row * block.row_step +
                                                        column * block.column_step),
                       block.row_step, block.type});
  };
  std::ranges::for_each(blocks, describe);
  describe(weights);
  columns = runtime.array(table);
}

DeviceSums::DeviceSums(Moments& moments, Count rows)
    : moments_(moments),
      width_(static_cast<int>(
          std::bit_ceil(static_cast<std::size_t>(std::clamp<Count>(count_, 4, widest_tile))))),
      most_rows_(rows) {
  const Count sms = moments.runtime.device_info().sms;
  summing_blocks_ = std::max<Count>(1, (panels_ == 1 ? 1 : 4) * sms / panels_);
  multiplying_blocks_ = 4 * sms;
  sums_ = room_for<double>(moments, 3 * count_ * summing_blocks_);
  near_ = room_for<Mean>(moments, count_);
  if (panels_ == 1) {
    parts_ = room_for<double>(moments, multiplying_blocks_ * (width_ + 1) * width_);
    of_chunk_.emplace(moments.runtime, count_, true).allocate();
    return;
  }
  const Count row_bytes = count_ * Count{sizeof(double)};
  most_rows_ = std::min(
      {rows, std::max(least_centred_rows, centred_bytes / row_bytes), most_centred_bytes / row_bytes});
  for (Array<double>& each : centred_) each = room_for<double>(moments, (most_rows_ + 1) * count_);
}

void DeviceSums::add_in_place(const Rows& rows) {
  Regions memory(rows.arrays.begin(), rows.arrays.end());
  const Array<double> weights = moments_.runtime.array(rows.weights);
  memory.emplace_back(weights);
  const Block weight_column{reinterpret_cast<const std::byte*>(weights.data()), Type::float64,
                            weights.empty() ? 0 : 1, sizeof(double)};
  for (Count first = 0; first < rows.count; first += most_rows_)
    add({moments_.runtime, rows.blocks, weight_column, first, memory}, {rows, first, most_rows_});
}

void DeviceSums::add(const DeviceRows& rows, const Chunk& chunk) {
  if (chunk.weight != 0) panels_ == 1 ? add_few(rows, chunk) : add_many(rows, chunk);
}

void DeviceSums::find_means(const DeviceRows& rows, const Chunk& chunk, int every) {
  const Count blocks = std::min(summing_blocks_, (tiles_in(chunk.count) + every - 1) / every);
  launch(moments_, "sum_columns", {blocks, panels_}, rows.memory)(sums_, rows.columns, count_, chunk.count,
                                                                  width_, rows.lies_by_rows, rows.has_weights,
                                                                  chunk.anchor, every);
  launch(moments_, "find_means", blocks_for(count_))(near_, sums_, count_, blocks);
}

// A sample may miss all the weight, so weighted rows are read twice.
void DeviceSums::add_few(const DeviceRows& rows, const Chunk& chunk) {
  find_means(rows, chunk, rows.has_weights ? 1 : sampled_tiles);
  const Count blocks = std::min(multiplying_blocks_, tiles_in(chunk.count));
  launch(moments_, "multiply_few", blocks, rows.memory)(parts_, rows.columns, count_, chunk.count, width_,
                                                        rows.lies_by_rows, rows.has_weights, near_);
  launch(moments_, "add_up_few", {count_, count_}, {}, 32)(of_chunk_->products, of_chunk_->means, parts_,
                                                           near_, count_, width_, blocks, chunk.weight);
  of_chunk_->weight = chunk.weight;
  merge_on_device(moments_, *of_chunk_);
}

// What the merging of means lacks is one more row, so the product does that too.
void DeviceSums::add_many(const DeviceRows& rows, const Chunk& chunk) {
  find_means(rows, chunk, 1);
  std::swap(centred_[0], centred_[1]);
  const auto values = static_cast<std::size_t>(chunk.count * count_);
  const Array<double> centred = centred_[0].slice(0, values + static_cast<std::size_t>(count_));
  launch(moments_, "centre", {tiles_in(chunk.count), panels_}, rows.memory)(
      centred.slice(0, values), rows.columns, count_, chunk.count, width_, rows.lies_by_rows,
      rows.has_weights, near_);
  launch(moments_, "merge_means", blocks_for(count_))(moments_.means, centred.slice(values, centred.size()),
                                                      near_, count_, moments_.weight, chunk.weight);
  submit_products(moments_, centred);
  moments_.weight += chunk.weight;
}

void merge_on_device(Moments& moments, const Moments& other) {
  const Array<double> lacking = room_for<double>(moments, moments.columns);
  launch(moments, "merge_means", blocks_for(moments.columns))(moments.means, lacking, other.means,
                                                              moments.columns, moments.weight, other.weight);
  launch(moments, "merge_products", grid_for_square(moments.columns))(moments.products, other.products,
                                                                      lacking, moments.columns);
  moments.weight += other.weight;
}

void write_on_device(const Array<std::byte>& out, const Moments& moments, abreast_cov::Outcome outcome,
                     double divisor) {
  launch(moments, "write_result", grid_for_square(outcome.variables))(
      out, moments.products, outcome.variables, outcome.is_complex, outcome.is_correlation, outcome.is_single,
      divisor);
}

}  // namespace abreast::detail::cov
