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
  /// The recorded span over the one predicted without the cause.
  std::optional<double> speedup;
  bool assumes_independence = false;
  std::optional<std::string> location;
  std::string title;
  std::string summary;
  std::string fix;                 ///< In plain CUDA terms, and then as the abreast call.
  std::vector<Evidence> evidence;  ///< The few worst instances.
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
  /// The largest gain first.
  const std::vector<Finding>& findings() const;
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
