#include "cpu/refusals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "abreast/error.hpp"
#include "compile/compiler.hpp"

namespace abreast::detail::cpu {
namespace {

constexpr auto header_starts = std::to_array<std::string_view>({"cooperative_groups",
                                                                "crt/",
                                                                "cub/",
                                                                "cuComplex.h",
                                                                "cublas",
                                                                "cuda/",
                                                                "cuda_awbarrier",
                                                                "cuda_bf16",
                                                                "cuda_device_runtime",
                                                                "cuda_fp",
                                                                "cuda_pipeline",
                                                                "cufft",
                                                                "cupy/",
                                                                "curand",
                                                                "cusolver",
                                                                "cusparse",
                                                                "cute/",
                                                                "cutlass/",
                                                                "math_constants.h",
                                                                "mma.h",
                                                                "nccl",
                                                                "nv/",
                                                                "nvfunctional",
                                                                "nvshmem",
                                                                "pycuda-",
                                                                "surface_functions",
                                                                "surface_types",
                                                                "texture_fetch",
                                                                "texture_types",
                                                                "thrust/"});

constexpr auto name_starts = std::to_array<std::string_view>(
    {"__",     "atomic",      "cuda",       "curand",    "cyl_bessel", "erfcinv",   "erfcx",
     "erfinv", "norm4d",      "normcdfinv", "nv_bfloat", "rnorm",      "surf1D",    "surf2D",
     "surf3D", "surfCubemap", "tex1D",      "tex2D",     "tex3D",      "texCubemap"});

constexpr auto whole_names = std::to_array<std::string_view>(
    {"CUtensorMap", "cooperative_groups", "cub", "double4_16a", "double4_32a", "half", "half2", "norm",
     "normf", "nvcuda", "surface", "texture", "thrust", "wmma"});

// How GCC and Clang say it.
constexpr auto undeclared_phrases = std::to_array<std::string_view>(
    {"was not declared", "has not been declared", "does not name a type", "there are no arguments to",
     "is not a namespace", "undeclared identifier", "unknown type name", "no template named"});

template <std::size_t count>
bool starts_with_any(std::string_view text, const std::array<std::string_view, count>& starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

std::string lacks(std::string_view place, std::string_view feature) {
  return fmt::format("{}: the CPU device lacks {}. Run this kernel on a GPU.", place, feature);
}

[[noreturn]] void refuse(const Token& at, std::string_view feature) {
  throw CompileError(lacks(fmt::format("{}:{}", at.file, at.line), feature));
}

std::string_view between(std::string_view text, const char* opening, const char* closing) {
  const std::size_t open = text.find_first_of(opening);
  if (open == std::string_view::npos) return {};
  text.remove_prefix(open + 1);
  return text.substr(0, text.find_first_of(closing));
}

}  // namespace

void refuse_ptx(std::string_view file_name, std::string_view text) {
  if (!is_ptx(text)) return;
  throw CompileError(fmt::format(
      "{} is PTX, but the CPU device needs CUDA C++ source. Give that, or run on a GPU.", file_name));
}

void refuse_headers(const Source& source, const Tokens& tokens) {
  for (const Token& include : tokens.includes()) {
    const std::string_view name = between(include.text, "<\"", ">\"");
    if (starts_with_any(name, header_starts) &&
        std::ranges::count(source.headers, name, &Header::name) == 0) {
      refuse(include, fmt::format("<{}>", name));
    }
  }
}

void refuse_syntax(const Tokens& tokens) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (token.is_any({"asm", "__asm", "__asm__"})) refuse(token, "inline PTX (asm)");
    if (token.is("<<<") && !tokens[at - 1].is("operator")) refuse(token, "launches with <<<>>>");
    if (token.is_any({"__managed__", "__cluster_dims__", "__block_size__"})) refuse(token, token.text);
  }
}

void refuse_undeclared(std::string_view log) {
  constexpr std::string_view error = ": error: ";
  for (std::size_t at = log.find(error); at != std::string_view::npos; at = log.find(error, at + 1)) {
    const std::size_t start = log.rfind('\n', at) + 1;
    const std::string_view message = log.substr(at, log.find('\n', at) - at);
    const auto says = [&](std::string_view phrase) { return message.find(phrase) != std::string_view::npos; };
    const std::string_view name = between(message, "'", "'");
    const bool is_cudas = starts_with_any(name, name_starts) || std::ranges::count(whole_names, name) != 0;
    if (is_cudas && !name.starts_with("__abreast") && std::ranges::any_of(undeclared_phrases, says)) {
      throw CompileError(
          fmt::format("{} The compiler said:\n{}", lacks(log.substr(start, at - start), name), log));
    }
  }
}

}  // namespace abreast::detail::cpu
