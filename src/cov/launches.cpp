#include "cov/launches.hpp"

#include <bit>
#include <map>
#include <mutex>

#include "generated/cov_arithmetic.hpp"
#include "generated/cov_kernels.hpp"

namespace abreast::detail::cov {

DeviceRows::DeviceRows(const Runtime& runtime, std::span<const Block> blocks, const Block& weights,
                       Regions in)
    : lies_by_rows(std::ranges::max(blocks, {}, &Block::columns).lies_by_rows()),
      has_weights(weights.columns != 0),
      memory(std::move(in)) {
  std::vector<abreast_cov::Column> table;
  const auto describe = [&](const Block& block) {
    for (Count column = 0; column < block.columns; ++column)
      table.push_back({reinterpret_cast<std::uintptr_t>(block.data + column * block.column_step),
                       block.row_step, block.type});
  };
  std::ranges::for_each(blocks, describe);
  describe(weights);
  columns = runtime.array(table);

  const auto all_are = [&](Type type) {
    return !has_weights && std::ranges::all_of(blocks, [&](const Block& block) {
      return block.type == type || block.type == Type::nothing;
    });
  };
  if (all_are(Type::float32)) value_type = "float";
  if (all_are(Type::float64)) value_type = "double";
}

// Finding a kernel by its source would cost more than launching it.
Kernel kernel_in(std::string_view source, const Runtime& runtime, const std::string& name) {
  static auto& mutex = *new std::mutex;
  static auto& kernels = *new std::map<std::pair<std::string, std::string>, Kernel>;
  const std::pair key{runtime.device_info().id, name};
  const std::lock_guard lock(mutex);
  if (!kernels.contains(key))
    kernels.emplace(key, runtime.kernel(std::string(cov_arithmetic).append(source), name));
  return kernels.at(key);
}

Kernel::Launcher launch(const Moments& moments, const char* name, Dim3 grid, Regions reads, Dim3 block) {
  return kernel_in(
      cov_kernels, moments.runtime,
      name)[{.grid = grid, .block = block, .reads = std::move(reads), .name = std::string("cov ") + name}];
}

int power_of_two_for(Count count, int least, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<std::size_t>(std::clamp<Count>(count, least, most))));
}

}  // namespace abreast::detail::cov
