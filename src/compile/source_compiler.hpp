#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compile/compiler.hpp"
#include "compile/included_files.hpp"
#include "compile/options.hpp"
#include "loader/nvidia_folders.hpp"

namespace abreast::detail {

struct NvrtcOutput {
  bool succeeded = false;
  std::string log;
  std::string ptx;
  std::string cubin;                 // empty where the GPU is newer than NVRTC
  std::vector<std::string> symbols;  // one for each name expression
};

/// Runs NVRTC on one source, through the cache. A hit does not open NVRTC. Its arguments must outlive it.
class SourceCompiler {
 public:
  /// Throws DeviceError where there is no NVRTC.
  SourceCompiler(const Source& source, const Options& options, Target target, const DiskCache& cache);

  /// Throws CompileError.
  NvrtcOutput compile(std::span<const std::string> expressions) const;

  /// The symbols that `expressions` name once `epilogue` follows the source; nothing if that does not
  /// compile.
  std::optional<std::vector<std::string>> probe(std::string_view epilogue,
                                                std::span<const std::string> expressions) const;

 private:
  enum class Goal : std::uint8_t { code, symbols };

  NvrtcOutput find_or_run(const std::string& text, std::span<const std::string> expressions, Goal goal) const;
  NvrtcOutput run(const std::string& text, std::span<const std::string> expressions, Goal goal) const;

  const Source& source_;
  const Options& options_;
  const DiskCache& cache_;
  Target target_;
  NvidiaLibrary library_;
  std::vector<std::filesystem::path> cuda_folders_;
  IncludedFiles included_;
  std::vector<Header> headers_;
  std::vector<std::string> arguments_;
};

}  // namespace abreast::detail
