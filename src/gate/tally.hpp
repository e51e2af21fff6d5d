#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace abreast::detail::gate {

/// Names the folder in which each process keeps its Tally, as a mapped file that outlasts any kind of exit.
inline constexpr const char* folder_variable = "ABREAST_RUN_FOLDER";

/// Why a launch was made on the program's own thread.
enum class Reason : std::uint8_t {
  first_of_its_kind,
  sparse,
  no_gain,
  in_a_capture,
  watched,
  thread_stream,
  special_launch,
  one_core,
  blocking_launches,
  unseen_calls,
  late_failure,
};
inline constexpr std::size_t reasons = static_cast<std::size_t>(Reason::late_failure) + 1;

/// What the gate did in one process.
struct Tally {
  struct Wait {
    std::array<char, 48> call{};  // that had to wait for held work
    std::uint64_t times = 0;
  };

  std::uint64_t held_launches = 0;
  std::array<std::uint64_t, reasons> passed_launches{};
  std::uint64_t driver_ns = 0;  // for the calls that were held
  std::uint64_t waited_ns = 0;  // by the program's threads, for them
  std::array<Wait, 32> waits{};

  /// Calls past the first 32 names are left out.
  void count_wait(std::string_view call) {
    call = call.substr(0, sizeof(Wait::call) - 1);
    for (Wait& wait : waits) {
      if (wait.times == 0) call.copy(wait.call.data(), call.size());
      if (wait.call.data() == call) return static_cast<void>(++wait.times);
    }
  }
};

}  // namespace abreast::detail::gate
