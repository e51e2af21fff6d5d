#pragma once

#include "abreast/stream.hpp"
#include "loader/shared_library.hpp"

namespace abreast::detail {

/// The little of cuBLAS that is used. It is declared here, since its headers come only with 400 MB of
/// libraries. Its enumerations are ints, and a status of 0 is success.
struct Cublas {
  static constexpr int lower = 0;
  static constexpr int as_it_is = 0;
  using Handle = void*;

  SharedLibrary library;

  const char* (*status_string)(int status) = nullptr;
  int (*create)(Handle* handle) = nullptr;
  int (*set_stream)(Handle handle, Stream stream) = nullptr;
  int (*syrk)(Handle handle, int triangle, int form, int n, int k, const double* alpha, const double* a,
              int lda, const double* beta, double* c, int ldc) = nullptr;
};

/// Thread-safe. The table lasts as long as the process. Throws DeviceError with the command that installs it.
const Cublas& open_cublas(int driver_version);

}  // namespace abreast::detail
