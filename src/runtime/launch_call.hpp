#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "abreast/detail/operand.hpp"
#include "runtime/request.hpp"

namespace abreast::detail {

/// A launch but for its operands, which are the arguments, then the reads, then the writes.
struct LaunchCall {
  LoadedKernel* kernel = nullptr;
  const std::vector<bool>* read_only = nullptr;
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes = 0;
  bool cooperative = false;
  std::size_t arguments = 0;
  std::size_t reads = 0;
  std::optional<Stream> stream{};  // another library's, which the launch is ordered with
  std::shared_ptr<const void> stream_owner{};

  /// Checks the launch, and fills in the request. Throws ArgumentError.
  void operator()(std::span<const Operand> operands, Request& request) const;
};

/// The largest of the block sizes that keep the most threads resident, as cuOccupancyMaxPotentialBlockSize
/// chooses.
std::uint32_t fullest_block(const LoadedKernel& kernel, std::size_t shared_bytes);

/// Throws ArgumentError unless the device can run the kernel in that shape.
void check_shape(const LaunchCall& call, bool cooperative);

}  // namespace abreast::detail
