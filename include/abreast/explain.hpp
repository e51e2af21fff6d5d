#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abreast/error.hpp"

namespace abreast {

namespace detail::explain {
struct Analysis;
}

/// What one GPU did. Times are in microseconds.
struct DeviceFigures {
  std::int64_t id = 0;
  std::optional<int> rank;
  std::string name;
  std::size_t kernels = 0;
  std::size_t copies = 0;
  std::size_t memsets = 0;
  double span_us = 0;  ///< From the first start to the last end.
  double busy_us = 0;  ///< The union of all operations.
  /// The share of NCCL kernels' time that other kernels cover.
  std::optional<double> communication_overlap;
};

/// One instance of a cause. It starts this long after the trace's first event.
struct Evidence {
  std::string name;
  double start_us = 0;
  double duration_us = 0;
};

struct Finding {
  std::string cause;  ///< Such as "host-sync".
  std::int64_t device = 0;
  std::optional<int> rank;
  /// The span as it is over the one predicted without the cause.
  std::optional<double> speedup;
  /// The gain needs operations to share no data, and the trace does not settle that.
  bool assumes_independence = false;
  std::optional<std::string> location;
  std::string title;
  std::string summary;
  std::string fix;                 ///< In the words of the program's library, and then with abreast.
  std::vector<Evidence> evidence;  ///< The few worst instances.
};

/// How long the program's step takes, how long it could, and the one action that gains most.
struct Verdict {
  std::int64_t device = 0;
  std::optional<int> rank;
  std::size_t steps = 0;  ///< Where none repeats it is 0, and the times are those of all the work.
  double step_us = 0;
  double possible_us = 0;            ///< After the action.
  std::string action;                ///< "run", "replay", "change" or "none".
  std::optional<std::string> cause;  ///< The one that a change removes.
  std::optional<std::string> location;
  bool assumes_independence = false;
  std::string advice;
  /// What each would gain, whichever is advised. Nothing where it does not apply to the program.
  std::optional<double> run_speedup;
  std::optional<double> replay_speedup;
};

/// Time that the host spent before the steady state or after it.
struct OneOffCost {
  std::string cause;
  std::int64_t device = 0;
  std::optional<int> rank;
  double duration_us = 0;
  std::optional<std::string> location;
  std::string summary;
};

struct TextStyle {
  bool colour = false;
  std::size_t columns = 100;
};

/// Why a trace's work did not overlap. It does not change, and copies share it.
class Report {
 public:
  explicit Report(std::shared_ptr<const detail::explain::Analysis> analysis)
      : analysis_(std::move(analysis)) {}

  const std::vector<DeviceFigures>& devices() const;
  /// For the GPU that gains most. Nothing where the trace has no work, or its times contradict each other.
  const std::optional<Verdict>& verdict() const;
  /// The largest gain first.
  const std::vector<Finding>& findings() const;
  /// The longest first.
  const std::vector<OneOffCost>& one_off_costs() const;
  /// What was assumed, and what the trace lacks.
  const std::vector<std::string>& notes() const;

  std::string text(const TextStyle& style = {}) const;
  std::string json() const;
  /// One page that needs no other file, with a timeline.
  std::string html() const;

 private:
  std::shared_ptr<const detail::explain::Analysis> analysis_;
};

std::ostream& operator<<(std::ostream& out, const Report& report);

struct ExplainOptions {
  /// Only operations that start in this time, in milliseconds from the trace's first event.
  std::optional<double> from_ms{};
  std::optional<double> to_ms{};
  /// Only the time from the first operation launched in an NVTX range or annotation of this name to the last.
  std::string range{};
  /// Called often on this thread, with the part done, from 0 to 1. It may throw to stop the work.
  std::function<void(double)> progress{};
};

/// Reads a trace of abreast's or PyTorch's, an Nsight Systems SQLite export, or a folder with one for each
/// rank. Needs no GPU. Throws TraceError for what it cannot read, and ArgumentError for options that select
/// nothing.
Report explain(const std::filesystem::path& path, const ExplainOptions& options = {});

}  // namespace abreast
