#include "cov/products.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "cov/host_products.hpp"
#include "loader/cublas.hpp"

namespace abreast::detail::cov {
namespace {

// Called with the GPU current. A handle takes a tenth of a second to make, so each GPU's lasts for good.
void queue_products(const Cublas& cublas, const std::string& gpu, Stream stream, double* square,
                    const double* values, int columns, int rows) {
  static auto& mutex = *new std::mutex;
  static auto& handles = *new std::map<std::string, Cublas::Handle>;
  const auto check = [&](int status) {
    if (status != 0)
      throw DeviceError(fmt::format("cuBLAS failed on {}: {}.", gpu, cublas.status_string(status)), status);
  };
  const std::lock_guard lock(mutex);
  Cublas::Handle& handle = handles[gpu];
  if (handle == nullptr) check(cublas.create(&handle));
  check(cublas.set_stream(handle, stream));
  const double one = 1;
  check(cublas.syrk(handle, Cublas::lower, Cublas::as_it_is, columns, rows, &one, values, columns, &one,
                    square, columns));
}

}  // namespace

void submit_products(const Moments& moments, const Array<double>& centred) {
  const DeviceInfo& device = moments.runtime.device_info();
  const Cublas* const cublas = device.is_gpu ? &open_cublas(device.driver_version) : nullptr;
  const Count columns = moments.columns;
  const Count rows = static_cast<Count>(centred.size()) / columns;
  moments.runtime.task(
      [&](Stream stream) {
        if (cublas == nullptr)
          return add_products({moments.products.data(), columns, 0, columns}, centred.data(), rows);
        queue_products(*cublas, device.id, stream, moments.products.data(), centred.data(),
                       static_cast<int>(columns), static_cast<int>(rows));
      },
      {.reads = {centred}, .writes = {moments.products}, .name = "cov products"});
}

}  // namespace abreast::detail::cov
