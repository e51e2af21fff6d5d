#include "cov/moments.hpp"

#include <fmt/core.h>

#include "abreast/scope.hpp"
#include "cov/device_sums.hpp"
#include "cov/host_sums.hpp"
#include "cov/streaming.hpp"
#include "device/host_memory.hpp"
#include "front/calls.hpp"
#include "front/wording.hpp"

namespace abreast::detail::cov {
namespace {

// Between the 2 of GPUs that are built for float64 and the 32 or 64 of the rest.
constexpr std::uint32_t least_slowdown_for_single = 16;

void check_fits(Count columns, double bytes, double room, const std::string& where) {
  if (bytes > room)
    throw OutOfMemory(fmt::format("A covariance of {} variables needs {:.0f} GB, and {} has {:.0f}.", columns,
                                  bytes / 1e9, where, room / 1e9));
}

}  // namespace

Moments::Moments(const Runtime& on, Count column_count, bool force_kernels)
    : runtime(on), columns(column_count), uses_kernels(force_kernels || on.device_info().is_gpu) {
  if (!this_thread_scope().can_get_results())
    throw StateError(
        "A covariance cannot be recorded in a plan, or computed inside a task. Compute it after those.");
  refuse_in_capture(Handles::core(on), "A covariance");
  check_room(0, false);
}

void Moments::check_room(double result_bytes, bool goes_to_host) const {
  const DeviceInfo& device = runtime.device_info();
  const double sums = 8 * static_cast<double>(columns) * static_cast<double>(columns);
  const double copy = goes_to_host ? result_bytes : 0;
  check_fits(columns, sums + result_bytes + (device.is_gpu ? 0 : copy),
             static_cast<double>(device.memory_bytes), device.id);
  check_fits(columns, copy, static_cast<double>(host_memory_bytes()), "the host");
}

bool Moments::prefers_single(std::uint32_t float64_slowdown) {
  return float64_slowdown >= least_slowdown_for_single;
}

void Moments::add(const Rows& rows, const Progress& progress) {
  if (rows.count == 0 || columns == 0) return progress(1);
  Moments added(runtime, columns, uses_kernels);
  added.multiplies_in_single = multiplies_in_single;
  if (!uses_kernels) {
    added.allocate();
    abreast::wait(rows.arrays);
    add_on_host(added, rows, progress);
  } else if (rows.arrays.empty()) {
    stream_through_device(added, rows, progress);
  } else {
    DeviceSums(added, rows.count).add_in_place(rows);
  }
  progress(1);
  weight == 0 ? static_cast<void>(*this = std::move(added)) : merge(added);
}

void Moments::allocate() {
  if (!products.empty()) return;
  products = runtime.zeros<double>(static_cast<std::size_t>(columns * columns));
  means = runtime.zeros<Mean>(static_cast<std::size_t>(columns));
}

void Moments::merge(const Moments& other) {
  if (other.columns != columns)
    throw ArgumentError(
        fmt::format("merge: one has {} variables, and the other {}. Merge those of the same columns.",
                    columns, other.columns));
  if (other.weight == 0) return;
  allocate();
  Moments here = other;
  if (other.runtime != runtime)
    here.means = runtime.array(other.means.to_vector()),
    here.products = runtime.array(other.products.to_vector());
  if (uses_kernels) return merge_on_device(*this, here);
  abreast::wait(means, products, here.means, here.products);
  merge_on_host(*this, here);
}

Array<std::byte> Moments::result(abreast_cov::Outcome outcome, double divisor) {
  allocate();
  const auto count = static_cast<std::size_t>(outcome.variables);
  auto out =
      runtime.empty<std::byte>(count * count * (outcome.is_complex ? 2 : 1) * (outcome.is_single ? 4 : 8));
  if (count == 0) return out;
  if (uses_kernels) {
    write_on_device(out, *this, outcome, divisor);
  } else {
    products.wait();
    write_on_host(out.data(), *this, outcome, divisor);
  }
  return out;
}

Type type_of(Element element) {
  if (element.scalar == Scalar::complex64) return Type::float32;
  if (element.scalar == Scalar::complex128) return Type::float64;
  static_assert(int{Type::boolean} == static_cast<int>(Scalar::boolean) &&
                int{Type::float64} == static_cast<int>(Scalar::float64));
  if (element.scalar == Scalar::other || element.scalar == Scalar::pointer)
    throw ArgumentError(
        fmt::format("A covariance needs numbers, not {} values. Convert them to float32 or float64.",
                    element_name(element)));
  return static_cast<Type>(element.scalar);
}

}  // namespace abreast::detail::cov
