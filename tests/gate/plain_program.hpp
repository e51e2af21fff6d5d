#pragma once

#include <array>
#include <optional>
#include <vector>

#include "gate/through_a_gate.hpp"
#include "support/fake_gpu.hpp"

namespace abreast::testing {

/// A program of the driver's API on the fake GPU, with or without a gate. Its arrays have 8 words.
class PlainProgram {
 public:
  enum Kernel : std::uint8_t {
    bump,      // (array, number)
    mix,       // (to, from, number)
    by_pair,   // ({to, from}, number)
    follow,    // (a table that holds an array's address, number)
    count,     // (array, number), with atomics
    backward,  // (an array's end, number)
    hidden,    // as mix, with no PTX
    kernels,
  };
  static constexpr std::size_t array_bytes = 8 * sizeof(unsigned);

  /// With a slowness of 1, most windows are cut short by the clock.
  explicit PlainProgram(bool has_gate, int slowness = 2000);
  /// Expects no misuse of the driver, and no leak.
  ~PlainProgram();
  PlainProgram(const PlainProgram&) = delete;
  PlainProgram& operator=(const PlainProgram&) = delete;

  CUdeviceptr allocate();
  /// Two that the driver calls allocations, of which the second starts where the first ends.
  CUdeviceptr allocate_neighbours();
  void free(CUdeviceptr array);
  CUdeviceptr table_of(CUdeviceptr array);
  CUstream make_stream(unsigned flags = CU_STREAM_NON_BLOCKING, int priority = 0);

  void launch(Kernel kernel, CUstream stream, CUdeviceptr to, CUdeviceptr from, unsigned number,
              unsigned blocks = 1);
  void submit(const detail::gate::Call& call);
  void order(CUstream earlier, CUstream later);
  void synchronise(CUstream stream);
  void synchronise();
  /// As it is now, whatever is still to run.
  std::vector<unsigned> read(CUdeviceptr array);
  void reload_the_module();
  void prepare_for(std::string_view name, void* first_argument = nullptr);

  FakeGpu gpu;
  detail::gate::Tally tally;

 private:
  void load_modules();
  void unload_modules();

  LocalAssembler assembler_;
  std::optional<detail::gate::Gate> gate_;
  std::array<CUmodule, 2> modules_{};
  std::array<CUfunction, kernels> functions_{};
  std::vector<CUstream> streams_;
  std::vector<CUdeviceptr> arrays_;
  CUevent event_ = nullptr;
};

}  // namespace abreast::testing
