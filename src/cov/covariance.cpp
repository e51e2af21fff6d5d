#include <fmt/core.h>

#include <cmath>

#include "abreast/cov.hpp"
#include "cov/moments.hpp"

namespace abreast {

using detail::cov::Count;
using detail::cov::Moments;

Covariance::Covariance(std::size_t variables, const Runtime& runtime) {
  if (variables == 0 || variables > INT64_MAX)
    throw ArgumentError("A Covariance needs at least one variable. Give the number of values in a row.");
  moments_ = std::make_unique<Moments>(runtime, static_cast<Count>(variables));
  moments_->check_room(8 * std::pow(static_cast<double>(variables), 2), false);
}

Covariance::~Covariance() = default;
Covariance::Covariance(Covariance&&) noexcept = default;
Covariance& Covariance::operator=(Covariance&&) noexcept = default;

Covariance& Covariance::add(const detail::View& values, const std::function<void(double)>& progress) {
  const Count columns = moments_->columns;
  if (static_cast<Count>(values.size) % columns != 0)
    throw ArgumentError(
        fmt::format("update: {} values do not make rows of {}. Give whole rows.", values.size, columns));
  const Count bytes = values.element.size;
  detail::cov::Rows rows{static_cast<Count>(values.size) / columns,
                         {{static_cast<const std::byte*>(values.data), detail::cov::type_of(values.element),
                           columns, columns * bytes, bytes}}};
  if (values.storage) rows.arrays.emplace_back(detail::reinterpret(values, detail::element_of<std::byte>, 1));
  moments_->add(rows, progress ? progress : [](double) {});
  return *this;
}

Covariance& Covariance::merge(const Covariance& other) {
  moments_->merge(*other.moments_);
  return *this;
}

std::uint64_t Covariance::count() const { return static_cast<std::uint64_t>(moments_->weight); }

std::vector<double> Covariance::mean() const {
  std::vector<double> means(static_cast<std::size_t>(moments_->columns), NAN);
  if (count() != 0)
    std::ranges::transform(moments_->means.to_vector(), means.begin(), &detail::cov::Mean::high);
  return means;
}

Array<double> Covariance::cov(int ddof) const {
  return moments_
      ->result({static_cast<int>(moments_->columns), false, false, false},
               count() != 0 ? std::max(0.0, moments_->weight - ddof) : 0)
      .as<double>();
}

Array<double> Covariance::corrcoef() const {
  return moments_->result({static_cast<int>(moments_->columns), false, true, false}, 1).as<double>();
}

}  // namespace abreast
