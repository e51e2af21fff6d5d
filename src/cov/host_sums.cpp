#include "cov/host_sums.hpp"

#include <sched.h>

#include <atomic>
#include <cstring>
#include <future>

#include "abreast/scope.hpp"
#include "cov/host_products.hpp"

namespace abreast::detail::cov {
namespace {

constexpr Count band_height = 256;
constexpr Count values_in_cache = 32768;
constexpr Count least_for_a_thread = 1 << 17;

// A rank under mpirun may be bound to one.
Count usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : std::max(1U, std::thread::hardware_concurrency());
}

// Runs `job(number)` for each number on `threads`, and `check` here now and then. If that throws, `stop` is
// set.
template <class Job, class Check>
void share_jobs(Count jobs, Count threads, std::atomic<bool>& stop, const Job& job, const Check& check) {
  std::atomic<Count> next = 0;
  std::vector<std::future<void>> workers;
  const auto work = [&] {
    for (Count number = 0; !stop && (number = next++) < jobs;) job(number);
  };
  try {
    if (threads == 0) return work();
    while (std::ssize(workers) < std::min(jobs, threads))
      workers.push_back(std::async(std::launch::async, work));
    for (std::future<void>& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) check();
      worker.get();
    }
  } catch (...) {
    stop = true;
    throw;
  }
}

template <class Value>
void read_block(const Block& block, Count columns, const Chunk& chunk, double* out, Count pitch) {
  const auto at = [&](const std::byte* place) {
    Value value{};
    if constexpr (!std::is_empty_v<Value>) std::memcpy(&value, place, sizeof value);
    return abreast_cov::widened(value);
  };
  const std::byte* const start = block.data + chunk.first * block.row_step;
  if (block.lies_by_rows() && block.column_step == sizeof(Value)) {
    for (Count row = 0; row < chunk.count; ++row) {
      for (Count column = 0; column < columns; ++column)
        out[row * pitch + column] = at(start + row * block.row_step + column * Count{sizeof(Value)});
    }
    return;
  }
  for (Count column = 0; column < columns; ++column) {
    for (Count row = 0; row < chunk.count; ++row)
      out[row * pitch + column] = at(start + row * block.row_step + column * block.column_step);
  }
}

// One band of the products, for some rows. It centres the columns that it needs itself, which is little
// beside multiplying them, and so it waits for no other.
class BandSums {
 public:
  BandSums(const Rows& rows, Band band)
      : means(static_cast<std::size_t>(band.last)),
        rows_(rows),
        band_(band),
        height_(std::min(rows.count, std::max(band_height, values_in_cache / band.last))),
        values_(static_cast<std::size_t>((height_ + 1) * band.last)),
        high_(means.size()),
        low_(means.size()) {}

  /// Returns the number of rows that it took.
  Count add_from(Count first, Count last) {
    const Chunk chunk(rows_, first, std::min(height_, last - first));
    if (chunk.weight == 0) return chunk.count;
    read(chunk);
    centre(chunk);
    // As one more row, it has the product do the merging.
    double* const lacking = row_at(chunk.count);
    for (std::size_t each = 0; each < means.size(); ++each)
      lacking[each] = abreast_cov::merge_mean(means[each], weight, {high_[each], low_[each]}, chunk.weight);
    weight += chunk.weight;
    add_products(band_, values_.data(), chunk.count + 1);
    return chunk.count;
  }

  std::vector<Mean> means;
  double weight = 0;

 private:
  double* row_at(Count row) { return &values_[static_cast<std::size_t>(row * band_.last)]; }
  double weight_of(const Chunk& chunk, Count row) const {
    return rows_.weights.empty() ? 1 : rows_.weights[static_cast<std::size_t>(chunk.first + row)];
  }

  void read(const Chunk& chunk) {
    for (Count done = 0; const Block& block : rows_.blocks) {
      const Count columns = std::min(block.columns, band_.last - done);
      abreast_cov::with_type(block.type, [&]<class Value>(Value) {
        read_block<Value>(block, columns, chunk, values_.data() + done, band_.last);
      });
      done += columns;
    }
  }

  void centre(const Chunk& chunk) {
    const std::size_t columns = means.size();
    double* __restrict const high = high_.data();
    double* __restrict const low = low_.data();
    std::copy_n(row_at(chunk.anchor), columns, high);
    std::fill_n(low, columns, 0);
    for (Count row = 0; row < chunk.count; ++row) {
      const double* const values = row_at(row);
      const double its_weight = weight_of(chunk, row);
      for (std::size_t each = 0; each < columns && its_weight != 0; ++each)
        low[each] += its_weight * (values[each] - high[each]);
    }
    for (std::size_t each = 0; each < columns; ++each) {
      const Mean mean = abreast_cov::exact_sum(high[each], low[each] / chunk.weight);
      high[each] = mean.high, low[each] = mean.low;
    }
    for (Count row = 0; row < chunk.count; ++row) {
      double* const values = row_at(row);
      const double root = std::sqrt(weight_of(chunk, row));
      for (std::size_t each = 0; each < columns; ++each)
        values[each] = root * abreast_cov::centred(values[each], {high[each], low[each]});
      if (root == 0) std::fill_n(values, columns, 0);
    }
  }

  const Rows& rows_;
  Band band_;
  Count height_;
  std::vector<double> values_;
  std::vector<double> high_;
  std::vector<double> low_;
};

}  // namespace

// Few columns are shared out by rows, and many by bands, so the threads' own sums stay small.
void add_on_host(Moments& moments, const Rows& rows, const Progress& progress) {
  const Count columns = moments.columns;
  const Count threads = std::min(usable_cores(), rows.count * columns / least_for_a_thread);
  const Count bands = (columns + band_height - 1) / band_height;
  const Count groups = std::clamp<Count>(threads / bands, 1, rows.count);
  std::vector<Moments> parts{moments};
  while (std::ssize(parts) < groups) parts.emplace_back(moments.runtime, columns).allocate();
  for (const Moments& part : parts) abreast::wait(part.means, part.products);

  std::atomic<bool> stop = false;
  std::atomic<Count> rows_done = 0;
  const auto sum_band = [&](Count job) {
    const Count group = job % groups;
    Moments& part = parts[static_cast<std::size_t>(group)];
    // The last band is the longest, so it goes first.
    const Count first = (bands - 1 - job / groups) * band_height;
    const Band band{part.products.data(), columns, first, std::min(columns, first + band_height)};
    BandSums sums(rows, band);
    for (Count row = rows.count * group / groups, last = rows.count * (group + 1) / groups;
         row < last && !stop;) {
      const Count taken = sums.add_from(row, last);
      row += taken, rows_done += taken;
    }
    if (band.last != columns) return;
    std::ranges::copy(sums.means, part.means.data());
    part.weight = sums.weight;
  };
  share_jobs(groups * bands, threads, stop, sum_band,
             [&] { progress(static_cast<double>(rows_done) / static_cast<double>(rows.count * bands)); });

  moments.weight = parts.front().weight;
  for (const Moments& part : std::span(parts).subspan(1)) moments.merge(part);
}

void merge_on_host(Moments& moments, const Moments& other) {
  const auto count = static_cast<std::size_t>(moments.columns);
  std::vector<double> lacking(count);
  for (std::size_t i = 0; i < count; ++i)
    lacking[i] =
        abreast_cov::merge_mean(moments.means.data()[i], moments.weight, other.means.data()[i], other.weight);
  for (std::size_t j = 0; j < count; ++j) {
    for (std::size_t i = j; i < count; ++i)
      moments.products.data()[i + j * count] +=
          other.products.data()[i + j * count] + lacking[i] * lacking[j];
  }
  moments.weight += other.weight;
}

// In squares, since half of the entries are read across the triangle's columns.
void write_on_host(void* out, const Moments& moments, abreast_cov::Outcome outcome, double divisor) {
  constexpr Count side = 32;
  const Count count = outcome.variables;
  for (Count top = 0; top < count; top += side) {
    for (Count left = 0; left < count; left += side) {
      for (Count i = top; i < std::min(count, top + side); ++i) {
        for (Count j = left; j < std::min(count, left + side); ++j)
          abreast_cov::write_entry(out, moments.products.data(), outcome, divisor, i, j);
      }
    }
  }
}

}  // namespace abreast::detail::cov
