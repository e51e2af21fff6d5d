#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "gate/tally.hpp"

namespace abreast::detail {

/// What the gate did in all of a program's processes.
class RunReport {
 public:
  /// `why_no_gate` is empty where the program ran behind it.
  RunReport(const std::filesystem::path& tallies, std::string why_no_gate);

  std::string text() const;
  std::string json() const;

 private:
  std::uint64_t launches() const;

  std::string why_no_gate_;
  gate::Tally sum_;
  std::map<std::string, std::uint64_t> waits_;
};

}  // namespace abreast::detail
