#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <variant>

#include "cuda/cuda_kernel.hpp"
#include "gate/loaded_code.hpp"

namespace abreast::detail::gate {

/// What a kernel's PTX says of running it in another way than the program asked.
struct Study {
  struct Touch {
    std::uint32_t offset = 0;  // of an address among its arguments
    bool writes = false;
  };

  std::shared_ptr<const CompiledModule> code{};
  std::string name{};
  std::vector<std::string> variables{};
  std::vector<Touch> touches{};
  bool ends_by_itself = false;  // whatever else runs, or does not
  bool is_confined = false;     // to `touches`, and to reading its variables
  bool steps_back = false;
  bool may_be_rewritten = false;
  std::string obstacle{};  // completes "it ..."
};

/// One of the program's kernels, in one context.
struct SeenKernel {
  using Twin = std::variant<BatchedKernel, Unbatchable>;

  cuda::CudaKernel device;
  std::shared_ptr<Code> code;  // or null
  Code::Architectures built_for;
  std::uint32_t sms = 0;
  /// Its launches of few blocks are not known to be short, nor to need each other.
  std::atomic<bool> may_overlap = false;
  std::atomic<bool> had_ptx = false;  // it may be offered late

  // The rest belongs to whichever thread is issuing.
  std::uint64_t launches = 0;  // that came close behind others
  std::uint64_t launches_to_time_again = 2 * costs::launches_to_study;
  std::future<Study> studying;
  std::optional<Study> study;
  std::future<Twin> twinning;
  bool is_settled = false;  // it has all that it will get of those two
  bool lacks_ptx = false;   // and the report says so
  bool needs_timing = false;
  bool needs_timing_again = false;
  std::array<float, 2> judged_by_us{};  // the longest durations that cached decisions rest on
  bool is_being_timed = false;
  int fruitless_windows = 0;

  bool is_promised_ptx() const { return code && code->is_promised; }
  bool ends_by_itself() const { return study && study->ends_by_itself; }
};

/// A kernel with a block and an amount of shared memory.
struct Shape {
  SeenKernel* kernel = nullptr;  // null for one that must always be launched at once
  CUfunction handle = nullptr;   // as the program gave it
  Dim3 block{};
  std::uint32_t shared_bytes = 0;
  std::int64_t buffer_size = -1;                // where the arguments come in one
  std::vector<CUlaunchAttribute> attributes{};  // then it is for one grid, and no graph takes it
  std::uint64_t accepted_in = 0;                // Known's era
};

}  // namespace abreast::detail::gate
