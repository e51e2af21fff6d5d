#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace abreast::detail {

/// A Source's options, sorted by who needs them.
struct Options {
  std::vector<std::string> nvrtc;  // all but the architecture
  std::vector<std::string> link;   // those that change the assembler's work, in nvJitLink's spelling
  std::vector<std::filesystem::path> include_folders;
  std::vector<std::string> pre_includes;
  std::string architecture;  // "90a" from -arch=sm_90a; empty where none is given
  bool relocatable = false;  // NVRTC's cubin will need linking
};

/// Throws CompileError for an option that leaves no PTX.
Options read_options(std::span<const std::string> given);

/// From ptxas's command line, to nvJitLink's spelling.
std::vector<std::string> read_assembler_options(std::string_view text);

}  // namespace abreast::detail
