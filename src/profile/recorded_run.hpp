#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "abreast/explain.hpp"
#include "trace/byte_source.hpp"

namespace abreast::detail::profile {

/// One that is loaded into other programs. Throws DeviceError where it was not installed.
std::filesystem::path find_own_library(const char* name);
inline std::filesystem::path find_recorder() { return find_own_library("libabreast_recorder.so"); }

/// Where a launcher starts a command for each rank, each needs a file of its own: trace.rank3.json.gz.
std::filesystem::path for_this_rank(const std::filesystem::path& file);

/// One run of another program, and of its children, under the recorder.
class RecordedRun {
 public:
  /// With no `output`, it takes a name that is free. Throws, before anything has run, where the trace could
  /// not be made or kept.
  explicit RecordedRun(const std::filesystem::path& output);
  /// Keeps the spools if they were not saved as a trace.
  ~RecordedRun();
  RecordedRun(const RecordedRun&) = delete;
  RecordedRun& operator=(const RecordedRun&) = delete;

  /// Returns the wait status. Throws NotStarted.
  int run(const std::vector<std::string>& command) const;

  /// Writes the trace and explains it. Throws an Error that says why, where no GPU work was recorded.
  Report finish(const trace::Progress& progress);

  const std::filesystem::path& output() const { return output_; }

 private:
  std::string why_nothing_ran(bool any_started_cuda) const;

  std::filesystem::path output_;
  std::filesystem::path parts_;
  std::map<std::string, std::string> variables_;
  std::string lacking_;
};

}  // namespace abreast::detail::profile
