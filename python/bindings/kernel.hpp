#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "abreast/kernel.hpp"
#include "bindings/argument.hpp"

namespace abreast::python {

/// Python's Kernel: one that is loaded, or a Numba kernel, which is compiled for each set of argument types.
struct Kernel {
  Core* core = nullptr;
  std::string name;
  std::optional<abreast::Kernel> loaded{};

  nb::object numba{};  // a NumbaKernel, of _numba.py
  std::vector<std::size_t> numba_reads{};
  bool takes_memrefs = false;  // numba-cuda-mlir's layout of arguments
  // Empty for types that go through Numba's own launch.
  std::unordered_map<std::string, std::optional<abreast::Kernel>> by_types{};

  bool cooperative = false;  // its library launches it so
  // What `forall` chose, for each build and amount of shared memory.
  std::map<std::pair<const LoadedKernel*, std::size_t>, std::uint32_t> fullest_blocks{};
};

/// `kernel[grid, block, stream, shared_bytes]`, or `kernel.forall(threads)`.
struct Launcher {
  nb::object kernel;
  Dim3 grid{};
  Dim3 block{};
  std::optional<std::uint64_t> threads{};  // in place of those two, which then depend on the kernel's build
  std::size_t shared_bytes = 0;
  std::optional<Stream> stream{};
  nb::object stream_owner{};
};

/// `kernel[shape]`.
nb::object configure(nb::handle kernel, nb::handle shape);

nb::object for_all(nb::handle kernel, nb::handle threads, nb::handle block, nb::handle stream,
                   nb::handle shared_bytes);

/// The grid and block that cover a launcher's `threads` with this build of its kernel.
std::pair<Dim3, Dim3> shape_for_all(const Launcher& launcher, const LoadedKernel& build,
                                    std::size_t shared_bytes);

/// Refuses what is not an integer, or is negative.
std::size_t count_from(nb::handle number, const Kernel& kernel, std::string_view what);

inline nb::tuple sizes_of(Dim3 size) { return nb::make_tuple(size.x, size.y, size.z); }

/// A launch's keywords.
struct Keywords {
  std::size_t shared_bytes = 0;
  bool cooperative = false;
  std::string_view name{};
  nb::tuple reads{};
  nb::tuple writes{};
};

/// Submits a launch whose operands are `arguments` of the kernel's own, then `reads`, then the writes.
Task submit_launch(Call& call, const abreast::Kernel& kernel, const Launcher& launcher,
                   const Keywords& keywords, std::span<const Operand> operands, std::size_t arguments,
                   std::size_t reads);

enum class Detour { on_host, through_numba };

/// Returns the task, or the other road that these arguments must take.
std::variant<Task, Detour> launch_numba(Call& call, Kernel& kernel, const Launcher& launcher,
                                        nb::handle arguments, const Keywords& keywords);

}  // namespace abreast::python
