#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abreast/explain.hpp"
#include "abreast/runtime.hpp"

namespace abreast {

namespace detail::profile {
class Profiler;
}

/// When a task ran, in microseconds on the report's clock.
struct TaskTimes {
  std::string name;
  double start_us = 0;
  double end_us = 0;
  /// As the report numbers it. A task that ran on the host has none.
  std::optional<std::int64_t> stream;
  /// The members of a batch share its number, its start and its end.
  std::optional<std::size_t> batch;
};

std::ostream& operator<<(std::ostream& out, const TaskTimes& task);

/// Records a runtime's tasks from every thread, and on a GPU all other CUDA work in the process. Move-only,
/// and for one thread at a time.
class Profile {
 public:
  /// Starts recording. Throws StateError where the runtime or CUPTI has another profiler, and DeviceError
  /// where a GPU's profile lacks CUPTI.
  [[nodiscard]] explicit Profile(const Runtime& runtime = Runtime());
  ~Profile();
  Profile(Profile&&) noexcept;
  Profile& operator=(Profile&&) noexcept;

  /// Waits for this thread's tasks and for the device, and ends the recording. It leaves tasks' errors for
  /// the next wait. The calls below stop it first.
  void stop();

  /// Those that ran, in the order submitted.
  const std::vector<TaskTimes>& tasks();
  const Report& report();

  /// Writes the trace, for `explain` or Perfetto. Throws ArgumentError, also for a file that is there and is
  /// no trace.
  void save(const std::filesystem::path& path);

 private:
  detail::profile::Profiler& stopped();

  std::unique_ptr<detail::profile::Profiler> profiler_;
};

}  // namespace abreast
