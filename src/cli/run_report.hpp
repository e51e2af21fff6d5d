#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "gate/tally.hpp"

namespace abreast::detail {

/// What the gate did in all of a program's processes.
class RunReport {
 public:
  /// `why_no_gate` is empty where the program ran behind it. `reaches_python` is false for a command that
  /// came without the Python package.
  RunReport(const std::filesystem::path& tallies, std::string why_no_gate, bool reaches_python,
            const std::vector<std::string>& replayed);

  std::string text() const;
  std::string json() const;

 private:
  void add(const gate::Tally& tally);
  std::uint64_t launches() const;
  std::string what_was_done() const;

  std::string why_no_gate_;
  std::map<std::string_view, std::uint64_t> counts_;  // by their names in the JSON
  std::array<std::uint64_t, gate::reasons> passed_{};
  std::uint64_t driver_ns_ = 0;
  std::uint64_t waited_ns_ = 0;
  std::map<std::string, std::string> obstacles_;  // by kernel
  std::map<std::string, std::string> notes_;      // from Python, by their subjects
  std::map<std::string, std::uint64_t> waits_;
};

}  // namespace abreast::detail
