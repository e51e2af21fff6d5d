#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "trace/spool_reader.hpp"

namespace abreast::detail::profile {

/// Finds the loops and the functions around lines of Python, by their indentation. A frame does not show
/// whether its function was entered again or went round a loop of its own, and its source does.
class PythonLoops {
 public:
  /// An ApiCall's `repeated`. A frame whose source cannot be read, or does not fit it, adds nothing.
  std::string repeated(std::span<const trace::PythonLine> frames);

 private:
  struct Around {
    int loop = 0;  // the innermost in its function. Both are lines, or 0 for none
    int function = 0;
    std::string name{};
    bool yields = false;  // on the function's own line
  };

  static std::vector<Around> read(const std::string& path);

  std::map<std::string, std::vector<Around>> files_;  // by line
};

}  // namespace abreast::detail::profile
