#include "compile/ptx_versions.hpp"

#include <charconv>

#include "ptx/tokens.hpp"

namespace abreast::detail::ptx {

Version version_of(std::string_view text) {
  const std::vector<Token> tokens = tokenise(text, 2);
  Version version;
  if (tokens.size() < 2 || tokens[0] != ".version") return version;
  const char* const end = text.data() + text.size();
  const char* const dot = std::from_chars(tokens[1].begin(), end, version.major).ptr;
  if (dot != end && *dot == '.') std::from_chars(dot + 1, end, version.minor);
  return version;
}

// CUDA 12.0 has PTX 8.0, and 13.0 has 9.0. CUDA 12.6 brought no new one.
Version newest_for_driver(int driver_version) {
  const int major = driver_version / 1000;
  const int minor = driver_version % 1000 / 10;
  return {major - 4, major == 12 && minor >= 6 ? minor - 1 : minor};
}

}  // namespace abreast::detail::ptx
