#include "cov/host_products.hpp"

namespace abreast::detail::cov {

void add_products(Band band, const double* values, long long rows) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return avx2::add_products(band, values, rows);
#endif
  plain::add_products(band, values, rows);
}

}  // namespace abreast::detail::cov
