#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "abreast/dim3.hpp"

namespace abreast::corpus {

/// The fourth argument of the kernels in arguments.cu.
struct Coefficients {
  std::array<float, 6> weights{0.5F, -1.25F, 2, 3.5F, -4, 0.75F};
  double offset = 0.125;
  std::int16_t shift = -3;
  char negate = 1;
};

inline constexpr int elements = 4096;
inline constexpr std::uint32_t most_blocks = 60;
inline constexpr std::string_view batches = "batches";

/// A kernel `(const float* in, float* out, int n)`. With n = `elements` and up to `most_blocks` blocks, its
/// output depends only on its arguments, its grid and what `out` held.
struct Entry {
  std::string_view file;
  std::string_view kernel;  // a KernelDescription's name; one with a `<` must be instantiated
  Dim3 block = 64;
  std::uint32_t shared_bytes = 0;
  bool any_grid = false;  // its grid may have three dimensions, not just x
  bool takes_coefficients = false;
  std::string_view outcome = batches;  // or part of the reason why it does not
  std::string_view why_not_fused{};    // part of it, for one that batches
};

inline constexpr std::array entries = std::to_array<Entry>({
    {.file = "indices.cu", .kernel = "one_dimension"},
    {.file = "indices.cu", .kernel = "grid_stride", .block = 96},
    {.file = "indices.cu", .kernel = "three_dimensions", .block = {8, 4, 2}, .any_grid = true},
    {.file = "indices.cu", .kernel = "early_return"},
    {.file = "indices.cu", .kernel = "inline_assembly"},
    {.file = "indices.cu", .kernel = "launch_bounds", .block = 1024},
    {.file = "indices.cu", .kernel = "forms::repeated<float, 3>"},
    {.file = "indices.cu", .kernel = "unmangled"},
    {.file = "indices.cu", .kernel = "file_local"},
    {.file = "block_memory.cu", .kernel = "static_shared"},
    {.file = "block_memory.cu", .kernel = "dynamic_shared", .block = 256, .shared_bytes = 1024},
    {.file = "block_memory.cu", .kernel = "counting_barrier"},
    {.file = "block_memory.cu", .kernel = "integer_atomics"},
    {.file = "block_memory.cu", .kernel = "shuffles"},
    {.file = "arguments.cu", .kernel = "by_value", .takes_coefficients = true},
    {.file = "arguments.cu", .kernel = "indexed_by_thread", .takes_coefficients = true},
    {.file = "arguments.cu", .kernel = "changes_its_copy", .takes_coefficients = true},
    {.file = "arguments.cu", .kernel = "grid_constant", .takes_coefficients = true},
    {.file = "arguments.cu", .kernel = "grid_constant_indexed", .takes_coefficients = true},
    {.file = "calls.cu", .kernel = "nested_calls", .any_grid = true},
    {.file = "calls.cu", .kernel = "recursion"},
    {.file = "calls.cu", .kernel = "large_angles"},
    {.file = "calls.cu", .kernel = "divisions"},
    {.file = "calls.cu", .kernel = "silent_checks"},
    {.file = "calls.cu", .kernel = "local_arrays"},
    {.file = "calls.cu", .kernel = "half_precision"},
    {.file = "cub.cu", .kernel = "cub_reduce", .block = 128},
    {.file = "cub.cu", .kernel = "cub_scan"},
    {.file = "cub.cu", .kernel = "cub_sort", .block = 32},
    {.file = "groups.cu", .kernel = "tiles"},
    {.file = "groups.cu", .kernel = "grid_rank", .any_grid = true},
    {.file = "groups.cu", .kernel = "grid_barrier", .outcome = "synchronises its whole grid"},
    {.file = "variables.cu", .kernel = "constant_data"},
    {.file = "variables.cu", .kernel = "device_variable"},
    {.file = "variables.cu", .kernel = "static_tables"},
    {.file = "variables.cu", .kernel = "constant_by_address"},
    {.file = "chains.cu", .kernel = "cached_input"},
    {.file = "chains.cu", .kernel = "returns_before_a_barrier", .why_not_fused = "early return"},
    {.file = "chains.cu", .kernel = "returns_before_a_shuffle", .why_not_fused = "early return"},
    {.file = "chains.cu", .kernel = "returns_after_a_barrier"},
    {.file = "chains.cu", .kernel = "first_warp_finishes", .block = 128},
    {.file = "fallbacks.cu", .kernel = "shared_size", .shared_bytes = 256, .outcome = "%dynamic_smem_size"},
    {.file = "fallbacks.cu", .kernel = "function_pointer", .outcome = "address of the function"},
    {.file = "fallbacks.cu", .kernel = "neighbour"},
    {.file = "terse.ptx", .kernel = "terse"},
});

/// The text of an entry's file. Throws std::out_of_range for any other name.
std::string_view source_text(std::string_view file);

}  // namespace abreast::corpus
