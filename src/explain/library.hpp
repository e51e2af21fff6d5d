#pragma once

#include <string_view>

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// How each fix is written in what the program uses. One that it lacks is empty, and is never advised.
struct Library {
  std::string_view name;
  std::string_view streams{};
  std::string_view unfenced_streams{};  // which the legacy default stream does not hold back
  std::string_view priority{};
  std::string_view graph{};
  std::string_view pinned_upload{};
  std::string_view pinned_download{};
  std::string_view pool{};  // a whole sentence
  std::string_view prefetch{};
  bool can_be_replayed = false;
  bool has_green_contexts = false;
};

extern const Library cuda, pytorch, cupy, numba, pycuda, jax, julia;

/// By its kernels' names, and else by what the recorded process had loaded. `cuda` where neither tells.
const Library& library_of(const Model& model);

}  // namespace abreast::detail::explain
