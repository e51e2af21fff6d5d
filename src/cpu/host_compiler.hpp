#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "system/temporary_folder.hpp"

namespace abreast::detail::cpu {

/// The system's C++ compiler: ABREAST_CXX, else CXX, else the first of c++, g++ and clang++ on PATH.
class HostCompiler {
 public:
  struct Outcome {
    bool succeeded = false;
    std::string output;
    std::string log;
  };

  /// Throws DeviceError where there is none.
  HostCompiler();

  /// Changes when the compiler is replaced or upgraded. Starts no process.
  std::string identity() const;

  /// Runs it in `folder`'s subfolder `inside`. Throws DeviceError where it cannot start, or is killed.
  Outcome run(const std::vector<std::string>& arguments, const TemporaryFolder& folder,
              const std::filesystem::path& inside) const;

 private:
  std::vector<std::string> command_;  // a whole path, then any arguments
};

}  // namespace abreast::detail::cpu
