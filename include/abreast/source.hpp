#pragma once

#include <string>
#include <vector>

namespace abreast {

/// A header that travels with a Source.
struct Header {
  std::string name;  ///< As it is spelled in the `#include` line.
  std::string text;

  friend bool operator==(const Header&, const Header&) = default;
};

/// CUDA C++ or PTX, with all that is needed to compile it. Equal sources share one module.
struct Source {
  std::string text;
  std::string file_name = "kernel.cu";  ///< For the compiler's messages.
  std::vector<std::string> options{};   ///< In NVRTC's spelling: -DNAME=1, -Ifolder, --use_fast_math.
  std::vector<Header> headers{};

  friend bool operator==(const Source&, const Source&) = default;
};

}  // namespace abreast
