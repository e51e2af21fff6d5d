#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace abreast::detail::gate {

/// Names the folder in which each process keeps its Tally, as a mapped file that outlasts any kind of exit.
inline constexpr const char* folder_variable = "ABREAST_RUN_FOLDER";
inline constexpr std::string_view tally_prefix = "tally-";

/// Why a launch was made on the program's own thread.
enum class Reason : std::uint8_t {
  first_of_its_kind,
  sparse,
  no_gain,
  busy_host,
  behind_a_host_function,
  in_a_capture,
  watched,
  urgent,
  special_launch,
  threads_and_contexts,
  one_core,
  blocking_launches,
  unseen_calls,
  late_failure,
};
inline constexpr std::size_t reasons = static_cast<std::size_t>(Reason::late_failure) + 1;

/// One thread at a time adds to it, and any may read.
class Count {
 public:
  void operator+=(std::uint64_t more) { value_.store(*this + more, std::memory_order_relaxed); }
  operator std::uint64_t() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

/// What the gate did in one process. Each group has writers of its own, and so its own cache lines.
struct Tally {
  struct Wait {
    std::array<char, 48> call{};  // that had to wait for held work
    std::uint64_t times = 0;
  };
  struct Obstacle {
    std::array<char, 64> kernel{};
    std::array<char, 192> why{};  // completes "it ..."
  };

  alignas(64) std::array<std::atomic<std::uint64_t>, reasons> passed_launches{};
  Count native_launches;  // of Numba and PyCUDA, under the GIL
  bool is_python = false;

  alignas(64) Count held_launches;
  Count waited_ns;  // by the program's threads, for held calls
  std::array<Wait, 32> waits{};

  alignas(64) Count driver_ns;  // for the calls that were held
  Count issued_calls;
  Count graphed_launches;
  Count batched_launches;
  Count fused_launches;
  Count overlapped_launches;
  Count graphs;
  std::array<Obstacle, 4> obstacles{};

  /// Calls past the first 32 names are left out.
  void count_wait(std::string_view call) {
    call = call.substr(0, sizeof(Wait::call) - 1);
    for (Wait& wait : waits) {
      if (wait.times == 0) call.copy(wait.call.data(), call.size());
      if (wait.call.data() == call) return static_cast<void>(++wait.times);
    }
  }

  /// The first few are kept, which are of the kernels that were launched most.
  void note_obstacle(std::string_view kernel, std::string_view why) {
    for (Obstacle& obstacle : obstacles) {
      if (obstacle.why.front() != 0) continue;
      kernel.copy(obstacle.kernel.data(), obstacle.kernel.size() - 1);
      why.copy(obstacle.why.data(), obstacle.why.size() - 1);
      return;
    }
  }
};

}  // namespace abreast::detail::gate
