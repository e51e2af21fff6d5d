#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <vector>

#include "abreast/runtime.hpp"

namespace abreast {

namespace detail::cov {
struct Moments;
}

/// The covariance of rows that come in chunks, in one pass and in float64. A row has a value for each
/// variable. Move-only, and for one thread at a time.
class Covariance {
 public:
  /// Throws OutOfMemory for more variables than a result could have.
  explicit Covariance(std::size_t variables, const Runtime& runtime = Runtime());
  ~Covariance();
  Covariance(Covariance&&) noexcept;
  Covariance& operator=(Covariance&&) noexcept;

  /// Adds whole rows of real numbers, which may be far more than the device holds. `progress` is called with
  /// the part done. If anything throws, nothing is added.
  template <std::ranges::contiguous_range Values>
    requires std::is_arithmetic_v<std::ranges::range_value_t<Values>>
  Covariance& update(const Values& rows, const std::function<void(double)>& progress = {}) {
    using Value = std::ranges::range_value_t<Values>;
    return add({nullptr, const_cast<Value*>(std::ranges::data(rows)), std::ranges::size(rows),
                detail::element_of<Value>},
               progress);
  }
  template <class T>
    requires std::is_arithmetic_v<T>
  Covariance& update(const Array<T>& rows) {
    return add(*static_cast<const detail::View*>(detail::operand_of(rows).data), {});
  }

  /// Adds another's rows.
  Covariance& merge(const Covariance& other);

  std::uint64_t count() const;
  std::vector<double> mean() const;

  /// Square matrices in the device's memory. The divisor is `count() - ddof`; with none left they hold no
  /// finite number.
  Array<double> cov(int ddof = 1) const;
  /// A constant variable's correlations are NaN.
  Array<double> corrcoef() const;

 private:
  Covariance& add(const detail::View& rows, const std::function<void(double)>& progress);

  std::unique_ptr<detail::cov::Moments> moments_;
};

/// Of rows on the host or in an Array, with a divisor of their number less one.
template <class Rows>
Array<double> cov(const Rows& rows, std::size_t variables) {
  return Covariance(variables).update(rows).cov();
}

template <class Rows>
Array<double> corrcoef(const Rows& rows, std::size_t variables) {
  return Covariance(variables).update(rows).corrcoef();
}

}  // namespace abreast
