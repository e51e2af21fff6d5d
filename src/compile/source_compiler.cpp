#include "compile/source_compiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "compile/fields.hpp"
#include "compile/standard_headers.hpp"
#include "loader/nvrtc.hpp"

namespace abreast::detail {
namespace {

void check(const Nvrtc& nvrtc, nvrtcResult status, std::string_view attempt) {
  if (status == NVRTC_SUCCESS) return;
  throw DeviceError(fmt::format("NVRTC could not {}: {}.", attempt, nvrtc.error_string(status)), status);
}

std::string read_output(const Nvrtc& nvrtc, nvrtcProgram program, decltype(Nvrtc::ptx_size) get_size,
                        decltype(Nvrtc::ptx) get) {
  std::size_t size = 0;
  check(nvrtc, get_size(program, &size), "measure its output");
  std::string bytes(size, '\0');
  if (size > 0) check(nvrtc, get(program, bytes.data()), "hand over its output");
  return bytes;
}

std::string without_end(std::string text) {
  while (text.ends_with('\0')) text.pop_back();
  return text;
}

std::string architecture_option(const Nvrtc& nvrtc, int architecture, std::string_view asked,
                                bool wants_cubin) {
  int count = 0;
  check(nvrtc, nvrtc.architecture_count(&count), "list its GPUs");
  std::vector<int> known(static_cast<std::size_t>(count));
  check(nvrtc, nvrtc.architectures(known.data()), "list its GPUs");
  std::erase_if(known, [&](int each) { return each > architecture; });
  if (known.empty()) {
    throw DeviceError(
        fmt::format("This NVRTC is too new for a GPU of architecture sm_{}. Install an older CUDA "
                    "toolkit, and set ABREAST_CUDA_ROOT to it.",
                    architecture));
  }
  // For a GPU newer than NVRTC, the driver finishes the job.
  const int nearest = std::ranges::max(known);
  if (nearest != architecture) return fmt::format("-arch=compute_{}", nearest);
  // The GPU decides. An option can only ask for the features of its own variant, such as sm_90a.
  const std::string own = std::to_string(architecture);
  return fmt::format("-arch={}_{}", wants_cubin ? "sm" : "compute", asked.starts_with(own) ? asked : own);
}

std::string pack(const NvrtcOutput& output) {
  std::string fields;
  put_field(fields, output.succeeded ? "succeeded" : "");
  put_field(fields, output.ptx);
  put_field(fields, output.cubin);
  for (const std::string& symbol : output.symbols) put_field(fields, symbol);
  return fields;
}

NvrtcOutput unpack(std::string_view fields) {
  NvrtcOutput output;
  output.succeeded = !take_field(fields).empty();
  output.ptx = take_field(fields);
  output.cubin = take_field(fields);
  while (!fields.empty()) output.symbols.push_back(take_field(fields));
  return output;
}

// CUDA 13 dropped the GPUs before Turing.
int usable_cuda_version(Target target) {
  constexpr int last_of_cuda_12 = 12090;
  const bool allows_13 = target.driver_version == 0 || target.driver_version > last_of_cuda_12;
  return target.architecture < 75 && allows_13 ? last_of_cuda_12 : target.driver_version;
}

}  // namespace

SourceCompiler::SourceCompiler(const Source& source, const Options& options, Target target,
                               const DiskCache& cache)
    : source_(source),
      options_(options),
      cache_(cache),
      target_(target),
      library_(find_nvrtc(usable_cuda_version(target))),
      cuda_folders_(include_folders_for(library_)),
      included_(find_included_files(source, options, cuda_folders_)),
      headers_(source.headers),
      arguments_(options.nvrtc) {
  // NVRTC looks among these before it looks in any folder, so they must not hide the user's own "math.h".
  for (Header& header : standard_headers()) {
    const bool given = std::ranges::find(source.headers, header.name, &Header::name) != source.headers.end();
    if (!given && !included_.quoted_names.contains(header.name)) headers_.push_back(std::move(header));
  }
  for (const auto& folder : cuda_folders_) arguments_.push_back("-I" + folder.string());
  // With no host side, a constexpr function or a header's unmarked one can only be meant for the device.
  for (const char* always : {"-default-device", "-device-int128"}) {
    const auto repeats = [&](const std::string& given) { return given.ends_with(always); };
    std::erase_if(arguments_, repeats);
    arguments_.emplace_back(always);
  }
}

NvrtcOutput SourceCompiler::compile(std::span<const std::string> expressions) const {
  NvrtcOutput output = find_or_run(source_.text, expressions, Goal::code);
  if (output.succeeded) return output;
  std::string message = fmt::format("{} does not compile", source_.file_name);
  if (!expressions.empty()) message += fmt::format(" with the kernel {}", fmt::join(expressions, " and "));
  message += ":\n" + output.log;
  const std::vector<std::string_view> missing = missing_headers(cuda_folders_);
  // NVRTC "cannot open" it, or in early versions "could not".
  if (!missing.empty() && output.log.find("open source file") != std::string::npos) {
    message += fmt::format("\nSome of CUDA's headers, such as {}, are missing beside {}. {}",
                           fmt::join(missing, " and "), library_.path.string(),
                           how_to_install(usable_cuda_version(target_)));
  }
  throw CompileError(message);
}

std::optional<std::vector<std::string>> SourceCompiler::probe(
    std::string_view epilogue, std::span<const std::string> expressions) const {
  // Two line ends, in case the source's last line is continued.
  NvrtcOutput output =
      find_or_run(fmt::format("{}\n\n{}", source_.text, epilogue), expressions, Goal::symbols);
  if (!output.succeeded) return std::nullopt;
  return std::move(output.symbols);
}

NvrtcOutput SourceCompiler::find_or_run(const std::string& text, std::span<const std::string> expressions,
                                        Goal goal) const {
  if (!included_.complete) return run(text, expressions, goal);

  // The counts say where each list ends.
  std::string key = fmt::format("nvrtc 1 {} {} {} {} {} {} {}", static_cast<int>(goal), target_.architecture,
                                arguments_.size(), expressions.size(), headers_.size(),
                                included_.texts.size(), cuda_folders_.size());
  for (const std::string& part : {library_.identity, options_.architecture, source_.file_name, text}) {
    put_field(key, part);
  }
  for (const std::string& argument : arguments_) put_field(key, argument);
  for (const std::string& expression : expressions) put_field(key, expression);
  for (const Header& header : headers_) {
    put_field(key, header.name);
    put_field(key, header.text);
  }
  for (const auto& [path, contents] : included_.texts) {
    put_field(key, path.string());
    put_field(key, contents);
  }
  for (const auto& folder : cuda_folders_) {
    // One header from each package that can be upgraded without NVRTC.
    for (const char* header : {"cuda_fp16.h", "cub/version.cuh", "crt/host_defines.h", "curand_kernel.h"}) {
      put_field(key, file_identity(folder / header));
    }
  }
  if (const auto stored = cache_.find(key)) return unpack(*stored);

  NvrtcOutput output = run(text, expressions, goal);
  // A probe that fails is an answer too. A header that was saved during the compile leaves the key in doubt.
  if ((output.succeeded || goal == Goal::symbols) &&
      included_ == find_included_files(source_, options_, cuda_folders_)) {
    cache_.store(key, pack(output));
  }
  return output;
}

NvrtcOutput SourceCompiler::run(const std::string& text, std::span<const std::string> expressions,
                                Goal goal) const {
  const Nvrtc& nvrtc = open_nvrtc(library_);
  const std::string architecture =
      architecture_option(nvrtc, target_.architecture, options_.architecture, goal == Goal::code);
  std::vector<const char*> arguments{architecture.c_str()};
  for (const std::string& argument : arguments_) arguments.push_back(argument.c_str());
  std::vector<const char*> header_names;
  std::vector<const char*> header_texts;
  for (const Header& header : headers_) {
    header_names.push_back(header.name.c_str());
    header_texts.push_back(header.text.c_str());
  }

  nvrtcProgram program = nullptr;
  check(nvrtc,
        nvrtc.create(&program, text.c_str(), source_.file_name.c_str(), static_cast<int>(headers_.size()),
                     header_texts.data(), header_names.data()),
        "start a compile");
  const std::unique_ptr<nvrtcProgram, decltype(Nvrtc::destroy)> owner(&program, nvrtc.destroy);
  for (const std::string& expression : expressions) {
    check(nvrtc, nvrtc.add_name_expression(program, expression.c_str()), "take the name " + expression);
  }

  const nvrtcResult status = nvrtc.compile(program, static_cast<int>(arguments.size()), arguments.data());
  NvrtcOutput output;
  output.log = without_end(read_output(nvrtc, program, nvrtc.log_size, nvrtc.log));
  if (status == NVRTC_ERROR_COMPILATION || status == NVRTC_ERROR_INVALID_OPTION) return output;
  check(nvrtc, status, fmt::format("compile {} ({})", source_.file_name, output.log));

  for (const std::string& expression : expressions) {
    const char* symbol = nullptr;
    if (nvrtc.lowered_name(program, expression.c_str(), &symbol) != NVRTC_SUCCESS) symbol = "";
    output.symbols.emplace_back(symbol);
  }
  if (goal == Goal::code) {
    output.ptx = without_end(read_output(nvrtc, program, nvrtc.ptx_size, nvrtc.ptx));
    output.cubin = read_output(nvrtc, program, nvrtc.cubin_size, nvrtc.cubin);
  }
  output.succeeded = true;
  return output;
}

}  // namespace abreast::detail
