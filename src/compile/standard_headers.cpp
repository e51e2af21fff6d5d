#include "compile/standard_headers.hpp"

#include <fmt/core.h>

#include "generated/standard_headers_text.hpp"

namespace abreast::detail {

std::vector<Header> standard_headers() {
  constexpr const char* all_parts = "abreast/standard_headers.cuh";
  const auto part = [&](std::string_view name) {
    return fmt::format("#define ABREAST_WANTS_{}\n#include <{}>\n", name, all_parts);
  };
  const auto from_cccl = [](std::string_view name) { return fmt::format("#include <cuda/std/{}>\n", name); };

  std::vector<Header> headers{{all_parts, std::string(standard_headers_text)}, {"cub/cub.cuh", part("CUB")}};
  const auto add_c_header = [&](std::string_view name, const std::string& text) {
    headers.push_back({fmt::format("{}.h", name), text});
    headers.push_back({fmt::format("c{}", name), text});
  };
  add_c_header("assert", "\n");
  add_c_header("float", part("FLOAT"));
  add_c_header("limits", from_cccl("climits"));
  add_c_header("math", part("MATH"));
  add_c_header("stdbool", "\n");
  add_c_header("stddef", part("STDDEF"));
  add_c_header("stdint", part("STDINT"));
  add_c_header("stdio", part("STDIO"));
  add_c_header("stdlib", part("STDLIB"));
  add_c_header("string", part("STRING"));
  for (const char* name : {"array", "limits", "tuple", "type_traits", "utility"}) {
    headers.push_back({name, from_cccl(name) + part("CCCL_AS_STD")});
  }
  return headers;
}

}  // namespace abreast::detail
