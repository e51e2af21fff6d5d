#include "cov/single_sums.hpp"

#include <fmt/core.h>

#include "generated/cov_single.hpp"

namespace abreast::detail::cov {
namespace {

// A block's sum is of at most this many runs of single_recent_terms. With its teams' sums and its values'
// own rounding, that is under 120 roundings of 2^-24, or 7.2e-6, even if all of them err the same way.
constexpr Count most_settlings = 64;
// Blocks for each SM: at most this many in a launch, whose parts take up to 64 KiB each,
constexpr Count most_parts_for_an_sm = 16;
// and where the rows allow, this many, which is whole waves whether 1, 2 or 3 fit at once.
constexpr Count wanted_parts_for_an_sm = 6;
// A part's entries are added up in float64, which would outweigh a shorter span's products.
constexpr Count least_tiles_for_a_part = 16;
// The scale, and a float32 value times it, must fit float32. Distances then lie between 2^-49 and 2^29.
constexpr int most_single_exponent = 100;
constexpr int most_double_exponent = 1000;

}  // namespace

SingleSums::SingleSums(Moments& moments, Count rows)
    : moments_(moments),
      tile_width_(power_of_two_for(count_, 1, abreast_cov::widest_tile)),
      surveying_blocks_(std::max<Count>(1, 4 * sms_ / groups_of(tile_width_, count_))),
      panel_(power_of_two_for(count_, 1, abreast_cov::widest_panel)),
      pairs_(groups_of(panel_, count_) * (groups_of(panel_, count_) + 1) / 2),
      pairs_at_once_(std::min(pairs_, most_parts_for_an_sm * sms_)),
      longest_span_(most_settlings * abreast_cov::single_recent_terms * abreast_cov::single_teams(panel_)),
      most_rows_(even_chunk(most_parts_for_an_sm * sms_ / pairs_at_once_ * longest_span_, rows)),
      surveys_(room_for<double>(moments, 3 * count_ * surveying_blocks_)),
      means_(room_for<Mean>(moments, count_)),
      exponents_(room_for<int>(moments, count_)),
      lacking_(room_for<double>(moments, count_)),
      parts_(room_for<float>(moments, spans_for(most_rows_) * pairs_at_once_ * panel_ * panel_)) {}

// Fewer rows never get more.
Count SingleSums::spans_for(Count rows) const {
  const Count worthwhile = groups_of(least_tiles_for_a_part * abreast_cov::single_tile_rows(panel_), rows);
  return std::max(groups_of(longest_span_, rows),
                  std::min(worthwhile, wanted_parts_for_an_sm * sms_ / pairs_));
}

void SingleSums::survey(const DeviceRows& rows, Count first_row, const Chunk& chunk) {
  const Count blocks =
      std::min(surveying_blocks_, groups_of(abreast_cov::tile_values / tile_width_, chunk.count));
  launch(moments_, "survey_columns", {blocks, groups_of(tile_width_, count_)}, rows.memory)(
      surveys_, rows.columns, count_, first_row, chunk.count, tile_width_, rows.lies_by_rows,
      rows.has_weights, chunk.anchor);
  launch(moments_, "find_means_and_scales", count_, {}, 32)(
      means_, exponents_, surveys_, count_, blocks, chunk.weight,
      rows.value_type == "float" ? most_single_exponent : most_double_exponent);
}

void SingleSums::add(const DeviceRows& rows, Count first_row, const Chunk& chunk) {
  using abreast_cov::block_threads;
  survey(rows, first_row, chunk);
  moments_.allocate();
  launch(moments_, "merge_means", groups_of(block_threads, count_))(moments_.means, lacking_, means_, count_,
                                                                    moments_.weight, chunk.weight);
  moments_.weight += chunk.weight;

  const Count tile_rows = abreast_cov::single_tile_rows(panel_);
  const Count span = groups_of(spans_for(chunk.count) * tile_rows, chunk.count) * tile_rows;
  const Count spans = groups_of(span, chunk.count);
  const Kernel multiply = kernel_in(
      cov_single, moments_.runtime,
      fmt::format("multiply_in_single<{}, {}>", rows.value_type == "float" ? "float" : "Any", panel_));
  const Kernel add_up = kernel_in(cov_single, moments_.runtime, "add_up_single_parts");
  // Sharing out spans costs float64 additions, so it is only for a single panel, which has few entries.
  const int sharers = pairs_ > 1 ? 1 : power_of_two_for(spans / 8, 1, block_threads / panel_);
  const int entries = std::min(panel_ * panel_, block_threads / sharers);
  for (Count first_pair = 0; first_pair < pairs_; first_pair += pairs_at_once_) {
    const Count pairs = std::min(pairs_at_once_, pairs_ - first_pair);
    multiply[{.grid = {pairs, spans},
              .block = block_threads,
              .reads = rows.memory,
              .name = "cov multiply_in_single"}](parts_, rows.columns, count_, first_row, chunk.count, span,
                                                 first_pair, rows.lies_by_rows, rows.has_weights, means_,
                                                 exponents_);
    add_up[{.grid = {panel_ * panel_ / entries, pairs},
            .block = {entries, sharers},
            .name = "cov add_up_single_parts"}](moments_.products, parts_, exponents_, lacking_, count_,
                                                panel_, first_pair, spans);
  }
}

}  // namespace abreast::detail::cov
