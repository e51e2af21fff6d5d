#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ptx/fatbin.hpp"

namespace abreast::detail::ptx {

/// Finds the PTX that a kernel's machine code was made from, among all the fatbins of a program or a library.
class FatbinIndex {
 public:
  explicit FatbinIndex(std::vector<Fatbin> fatbins);

  struct Found {
    std::string ptx;
    std::string_view assembler_options;
  };
  enum class Missing : std::uint8_t { no_ptx, several_kernels_of_its_name };

  /// What the running kernel was built for. Code may test __CUDA_ARCH__, so no other build's PTX will do.
  struct Architectures {
    int of_ptx = 0;
    int of_machine_code = 0;
  };
  std::variant<Found, Missing> find(std::string_view symbol, Architectures built_for) const;

 private:
  std::vector<Fatbin> fatbins_;
  std::multimap<std::string, std::size_t, std::less<>> fatbins_by_kernel_;
};

}  // namespace abreast::detail::ptx
