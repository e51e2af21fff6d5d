#include "cov/device_sums.hpp"

#include <fmt/core.h>

#include "cov/products.hpp"
#include "generated/cov_fused.hpp"

namespace abreast::detail::cov {
namespace {

using abreast_cov::block_threads;

// Past this, cuBLAS gains more than centring a copy for it costs.
constexpr Count most_fused_columns = 1024;
// Distances from the mean of one row in 32 are, at worst, 33 times the true ones in their squares.
constexpr int sampled_tiles = 32;
// Rounding grows with the terms in one running sum.
constexpr Count most_terms = 8192;
// A shorter span would take longer to write its part than to work it out.
constexpr Count least_tiles_in_a_span = 4;
constexpr Count centred_bytes = Count{128} << 20;

Dim3 grid_for_square(Count side) { return {groups_of(block_threads, side), std::min<Count>(side, 65535)}; }

}  // namespace

DeviceSums::Panels::Panels(Count columns, Count sms)
    : width(power_of_two_for(columns, abreast_cov::narrowest_panel, abreast_cov::widest_panel)),
      folds(width / power_of_two_for(columns, 1, width)),
      pairs(groups_of(width, columns) * (groups_of(width, columns) + 1) / 2),
      tile_rows(abreast_cov::fused_tile_values * folds / width) {
  // One wave where all blocks take equally long, and else enough of them to even out.
  const Count blocks_on_an_sm = pairs > 1 ? 8 : width == abreast_cov::narrowest_panel ? 2 : 1;
  most_spans = std::max<Count>(1, blocks_on_an_sm * sms / pairs);
  const Count teams = std::min(16, abreast_cov::widest_panel * abreast_cov::widest_panel / (width * width));
  longest_span = most_terms * teams * folds;
}

DeviceSums::DeviceSums(Moments& moments, Count rows)
    : moments_(moments), tile_width_(power_of_two_for(count_, 4, abreast_cov::widest_tile)) {
  if (moments.multiplies_in_single) {
    most_rows_ = single_.emplace(moments, rows).most_rows();
    return;
  }
  const Count sms = moments.runtime.device_info().sms;
  summing_blocks_ = std::max<Count>(1, 4 * sms / groups_of(tile_width_, count_));
  sums_ = room_for<double>(moments, 3 * count_ * summing_blocks_);
  near_ = room_for<Mean>(moments, count_);
  if (count_ > most_fused_columns) {
    most_rows_ = even_chunk(std::max<Count>(1, centred_bytes / (count_ * Count{sizeof(double)})), rows);
    for (Array<double>& each : centred_) each = room_for<double>(moments, (most_rows_ + 1) * count_);
    return;
  }
  Panels& panels = panels_.emplace(count_, sms);
  most_rows_ = even_chunk(panels.most_spans * panels.longest_span, rows);
  panels.most_spans =
      std::min(panels.most_spans, groups_of(least_tiles_in_a_span * panels.tile_rows, most_rows_));
  parts_ = room_for<double>(moments, panels.most_spans * panels.pairs * (panels.width + 1) * panels.width);
}

void DeviceSums::add_in_place(const Rows& rows) {
  Regions memory(rows.arrays.begin(), rows.arrays.end());
  Array<double> weights;
  if (!rows.weights.empty()) memory.emplace_back(weights = moments_.runtime.array(rows.weights));
  const Block weight_column{reinterpret_cast<const std::byte*>(weights.data()), Type::float64,
                            weights.empty() ? 0 : 1, sizeof(double)};
  const DeviceRows on_device(moments_.runtime, rows.blocks, weight_column, std::move(memory));
  for (Count first = 0; first < rows.count; first += most_rows_)
    add(on_device, first, {rows, first, most_rows_});
}

void DeviceSums::add(const DeviceRows& rows, Count first_row, const Chunk& chunk) {
  if (chunk.weight == 0) return;
  if (single_) return single_->add(rows, first_row, chunk);
  panels_ ? add_few(rows, first_row, chunk) : add_many(rows, first_row, chunk);
}

Dim3 DeviceSums::grid_of_tiles(Count rows) const {
  return {groups_of(abreast_cov::tile_values / tile_width_, rows), groups_of(tile_width_, count_)};
}

void DeviceSums::find_means(const DeviceRows& rows, Count first_row, const Chunk& chunk, int every) {
  const Dim3 tiles = grid_of_tiles(chunk.count);
  const Count blocks = std::min(summing_blocks_, groups_of(every, tiles.x));
  launch(moments_, "sum_columns", {blocks, tiles.y}, rows.memory)(sums_, rows.columns, count_, first_row,
                                                                  chunk.count, tile_width_, rows.lies_by_rows,
                                                                  rows.has_weights, chunk.anchor, every);
  launch(moments_, "find_means", count_, {}, 32)(near_, sums_, count_, blocks);
}

// A sample may miss all the weight, so weighted rows are read twice.
void DeviceSums::add_few(const DeviceRows& rows, Count first_row, const Chunk& chunk) {
  using abreast_cov::adding_side;
  find_means(rows, first_row, chunk, rows.has_weights ? 1 : sampled_tiles);
  const Panels& panels = *panels_;
  const Count span = groups_of(panels.most_spans * panels.tile_rows, chunk.count) * panels.tile_rows;
  const Count spans = groups_of(span, chunk.count);
  kernel_in(cov_fused, moments_.runtime,
            fmt::format("centre_and_multiply<{}, {}>", rows.value_type,
                        panels.width))[{.grid = {panels.pairs, spans},
                                        .block = abreast_cov::fused_threads,
                                        .shared_bytes = sizeof(double) * 2 * abreast_cov::fused_tile_values,
                                        .reads = rows.memory,
                                        .name = "cov centre_and_multiply"}](
      parts_, rows.columns, count_, first_row, chunk.count, span, panels.folds, rows.lies_by_rows,
      rows.has_weights, near_);

  const bool is_first = moments_.weight == 0;
  if (!is_first && !of_chunk_) of_chunk_.emplace(moments_.runtime, count_, true);
  Moments& into = is_first ? moments_ : *of_chunk_;
  into.allocate();
  launch(moments_, "add_up_parts", {groups_of(adding_side, count_), count_}, {},
         {adding_side, std::min<Count>(adding_side, spans * panels.folds)})(
      into.products, into.means, parts_, near_, count_, panels.width, panels.folds, spans, chunk.weight);
  into.weight = chunk.weight;
  if (!is_first) merge_on_device(moments_, into);
}

// What the merging of means lacks is one more row, so the product does that too.
void DeviceSums::add_many(const DeviceRows& rows, Count first_row, const Chunk& chunk) {
  find_means(rows, first_row, chunk, 1);
  std::swap(centred_[0], centred_[1]);
  const auto values = static_cast<std::size_t>(chunk.count * count_);
  const Array<double> centred = centred_[0].slice(0, values + static_cast<std::size_t>(count_));
  launch(moments_, "centre", grid_of_tiles(chunk.count), rows.memory)(
      centred.slice(0, values), rows.columns, count_, first_row, chunk.count, tile_width_, rows.lies_by_rows,
      rows.has_weights, near_);
  moments_.allocate();
  launch(moments_, "merge_means", groups_of(block_threads, count_))(
      moments_.means, centred.slice(values, centred.size()), near_, count_, moments_.weight, chunk.weight);
  submit_products(moments_, centred);
  moments_.weight += chunk.weight;
}

void merge_on_device(Moments& moments, const Moments& other) {
  const Array<double> lacking = room_for<double>(moments, moments.columns);
  launch(moments, "merge_means", groups_of(block_threads, moments.columns))(
      moments.means, lacking, other.means, moments.columns, moments.weight, other.weight);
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
