#include "cpu/shared_object.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <vector>

#include "abreast/error.hpp"
#include "compile/compiler.hpp"
#include "compile/fields.hpp"
#include "compile/options.hpp"
#include "cpu/host_compiler.hpp"
#include "cpu/refusals.hpp"
#include "cpu/tokens.hpp"
#include "cpu/translator.hpp"
#include "generated/prelude_abi.hpp"
#include "generated/prelude_atomics.hpp"
#include "generated/prelude_exports.hpp"
#include "generated/prelude_intrinsics.hpp"
#include "generated/prelude_language.hpp"
#include "generated/prelude_math_macros.hpp"
#include "generated/prelude_maths.hpp"
#include "generated/prelude_step_hooks.hpp"
#include "generated/prelude_threads.hpp"
#include "generated/prelude_vector_types.hpp"
#include "generated/translation_digest.hpp"
#include "system/temporary_folder.hpp"

namespace abreast::detail::cpu {
namespace {

namespace fs = std::filesystem;

constexpr std::array prelude_parts{prelude_abi,   prelude_language,   prelude_vector_types, prelude_threads,
                                   prelude_maths, prelude_intrinsics, prelude_atomics,      prelude_exports};

// The prelude has what these declare, so each is an empty file.
constexpr auto covered_headers = std::to_array<std::string_view>({"assert.h",
                                                                  "cassert",
                                                                  "cstdio",
                                                                  "cstdlib",
                                                                  "cstring",
                                                                  "ctime",
                                                                  "stdio.h",
                                                                  "stdlib.h",
                                                                  "string.h",
                                                                  "time.h",
                                                                  "builtin_types.h",
                                                                  "cuda.h",
                                                                  "cuda_runtime.h",
                                                                  "cuda_runtime_api.h",
                                                                  "device_atomic_functions.h",
                                                                  "device_functions.h",
                                                                  "device_launch_parameters.h",
                                                                  "math_functions.h",
                                                                  "vector_functions.h",
                                                                  "vector_types.h"});

// Kernels pun types, overflow integers and narrow in braces, and a GPU lets them. The host's exceptions pass
// through their frames.
constexpr auto code_options = std::to_array<std::string_view>(
    {"-O2", "-fPIC", "-w", "-Wno-narrowing", "-Wno-register", "-fno-show-column", "-fno-strict-aliasing",
     "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-exceptions", "-fasynchronous-unwind-tables",
     "-fstack-clash-protection", "-fvisibility=hidden", "-pipe"});

// Unoptimised code keeps the order of its source. step_hooks.cuh says what the sanitizers' options are for.
constexpr auto step_options =
    std::to_array<std::string_view>({"-O0", "-fno-omit-frame-pointer", "-fsanitize=thread"});
constexpr auto gcc_step_options =
    std::to_array<std::string_view>({"-fsanitize-coverage=trace-pc", "--param=tsan-distinguish-volatile=1",
                                     "--param=tsan-instrument-func-entry-exit=0"});
constexpr auto clang_step_options = std::to_array<std::string_view>(
    {"-fsanitize-coverage=bb,no-prune,trace-pc", "-fno-sanitize-thread-func-entry-exit", "-mllvm",
     "-tsan-distinguish-volatile", "-mllvm", "-tsan-instrument-read-before-write"});

struct HostOptions {
  std::string standard = "-std=c++17";
  std::vector<std::string> preprocessor;
  std::string pre_includes;  // as #include lines
  bool names_folders = false;
};

std::optional<std::string> value_of(std::string_view option, std::string_view brief, std::string_view full) {
  if (!option.starts_with(brief) && !option.starts_with(full)) return std::nullopt;
  option.remove_prefix(option.starts_with(full) ? full.size() : brief.size());
  option.remove_prefix(std::min(option.find_first_not_of("= "), option.size()));
  if (option.empty()) throw CompileError(fmt::format("The option {} needs a value after it.", brief));
  return std::string(option);
}

HostOptions for_host(const Options& given) {
  HostOptions options;
  for (const std::string& option : given.nvrtc) {
    if (const auto definition = value_of(option, "-D", "--define-macro")) {
      options.preprocessor.push_back("-D" + *definition);
    } else if (const auto macro = value_of(option, "-U", "--undefine-macro")) {
      options.preprocessor.push_back("-U" + *macro);
    } else if (const auto standard = value_of(option, "-std", "--std")) {
      const bool older_than_the_prelude =
          *standard == "c++03" || *standard == "c++11" || *standard == "c++14";
      if (!older_than_the_prelude) options.standard = "-std=" + *standard;
    }
  }
  // Absolute, since the compiler runs in another folder.
  for (const fs::path& folder : given.include_folders) {
    options.preprocessor.push_back("-I" + (fs::current_path() / folder).string());
    options.names_folders = true;
  }
  for (const std::string& name : given.pre_includes)
    options.pre_includes += fmt::format("#include \"{}\"\n", name);
  return options;
}

class Build {
 public:
  Build(const Source& source, const HostCompiler& compiler, const HostOptions& options)
      : source_(source), compiler_(compiler), options_(options) {
    // Deep enough that a header named "../x.h" stays inside the temporary folder.
    std::ptrdiff_t climbs = 0;
    for (const Header& header : source.headers) {
      const fs::path name = header.name;
      if (name.is_absolute() || !name.has_filename()) {
        throw CompileError(fmt::format(
            "\"{}\" cannot name a header on the CPU device. Give it a relative file name.", header.name));
      }
      climbs = std::max(climbs, std::count(name.begin(), name.end(), ".."));
    }
    for (; climbs > 0; --climbs) {
      inside_ /= "source";
      root_ /= "..";
    }
  }

  // No name in the result depends on the temporary folder's, so it can be a key.
  HostCompiler::Outcome preprocess(std::string_view text) const {
    const fs::path prelude = prelude_folder;
    folder_.write(prelude / "prelude.cuh", fmt::format("{}", fmt::join(prelude_parts, "\n")));
    for (const std::string_view name : covered_headers) folder_.write(prelude / name, "");
    for (const char* name : {"math.h", "cmath"}) folder_.write(prelude / name, prelude_math_macros);
    folder_.write("main.cu", fmt::format("#include \"{}/prelude.cuh\"\n{}", prelude_folder, text));
    // GCC quotes the lines of its messages from a file of this name.
    const fs::path name = source_.file_name;
    const bool bare = name.has_stem() && name.has_extension() && !name.has_parent_path();
    folder_.write(inside_ / (bare ? name : "kernel.cu"), source_text(source_.text));
    for (const Header& header : source_.headers)
      folder_.write(inside_ / header.name, source_text(header.text));

    const std::string covered = (root_ / prelude).string();
    const std::string beside_source = (fs::current_path() / name).parent_path().string();
    std::vector<std::string> arguments{
        "-E", "-dI", "-iquote.", "-iquote" + covered, "-iquote" + beside_source, "-I.", "-I" + covered};
    arguments.insert(arguments.end(), options_.preprocessor.begin(), options_.preprocessor.end());
    arguments.insert(arguments.end(), {"-xc++", (root_ / "main.cu").string()});
    return run(arguments);
  }

  std::string compile(std::string_view translated) const {
    const fs::path input = folder_.write("module.ii", translated);
    const fs::path output = folder_.path() / "module.so";
    require(run({"-shared", "-Wl,-z,defs", input.string(), "-o", output.string()}));
    return folder_.read(output);
  }

  // The plain build has succeeded, so a failure here is the compiler's lack.
  std::string compile_in_step(std::string_view translated) const {
    const fs::path object = folder_.path() / "in_step.o";
    const fs::path output = folder_.path() / "in_step.so";
    std::vector<std::string> arguments(step_options.begin(), step_options.end());
    if (translated.find("struct __abreast_built_by_clang") != std::string_view::npos) {
      arguments.insert(arguments.end(), clang_step_options.begin(), clang_step_options.end());
    } else {
      arguments.insert(arguments.end(), gcc_step_options.begin(), gcc_step_options.end());
    }
    arguments.insert(arguments.end(),
                     {"-c", folder_.write("in_step.ii", translated).string(), "-o", object.string()});
    HostCompiler::Outcome outcome = run(arguments);
    if (outcome.succeeded) {
      const fs::path hooks =
          folder_.write("hooks.cpp", fmt::format("{}\n{}", prelude_abi, prelude_step_hooks));
      outcome = run({"-shared", "-fno-omit-frame-pointer", "-fno-builtin",
                     "-Wl,-z,defs,--wrap=memcpy,--wrap=memmove,--wrap=memset", hooks.string(),
                     object.string(), "-o", output.string()});
    }
    if (!outcome.succeeded) {
      throw CompileError(
          fmt::format("{} has a kernel whose warps must run in step, which this compiler could not build for "
                      "the CPU device. Name "
                      "g++ 11, Clang 14 or a later one in ABREAST_CXX. The compiler said:\n{}",
                      source_.file_name, outcome.log));
    }
    return folder_.read(output);
  }

  void require(const HostCompiler::Outcome& outcome) const {
    if (outcome.succeeded) return;
    refuse_undeclared(outcome.log);
    throw CompileError(
        fmt::format("{} does not compile for the CPU device:\n{}", source_.file_name, outcome.log));
  }

 private:
  HostCompiler::Outcome run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), code_options.begin(), code_options.end());
    arguments.insert(arguments.begin(), options_.standard);
    return compiler_.run(arguments, folder_, inside_);
  }

  const Source& source_;
  const HostCompiler& compiler_;
  const HostOptions& options_;
  TemporaryFolder folder_;
  fs::path inside_ = "source";  // where the compiler runs, among the source's headers
  fs::path root_ = "..";        // the way back from there
};

SharedObjects unpacked(std::string_view fields) { return {take_field(fields), take_field(fields)}; }

}  // namespace

SharedObjects build_shared_objects(const Source& source, std::span<const std::string> instantiations,
                                   const DiskCache& cache) {
  const std::string clean = source_text(source.text);
  refuse_ptx(source.file_name, clean);
  const HostCompiler compiler;
  const HostOptions options = for_host(read_options(source.options));
  const std::string text =
      fmt::format("{}#line 1 {}\n{}\n\n{}", options.pre_includes, string_literal(source.file_name), clean,
                  request_instantiations(instantiations));

  std::string key = "cpu\n";
  put_field(key, translation_digest);
  put_field(key, compiler.identity());
  put_field(key, options.standard);
  put_field(key, text);
  for (const std::string& option : options.preprocessor) put_field(key, option);
  for (const Header& header : source.headers) {
    put_field(key, header.name);
    put_field(key, header.text);
  }
  if (const auto cached = cache.find(key)) return unpacked(*cached);

  const Build build(source, compiler, options);
  const HostCompiler::Outcome preprocessed = build.preprocess(text);
  const Tokens tokens(preprocessed.output);
  refuse_headers(source, tokens);
  build.require(preprocessed);
  refuse_syntax(tokens);

  // Files on disk may change, appear or hide one another, which only the preprocessor can tell.
  if (tokens.read_from_disk() || options.names_folders || key.find("__has_include") != std::string::npos) {
    put_field(key, preprocessed.output);
    if (const auto cached = cache.find(key)) return unpacked(*cached);
  }
  const Translation translation = translate(preprocessed.output, tokens);
  std::string objects;
  put_field(objects, build.compile(translation.plain));
  if (!translation.in_step.empty()) put_field(objects, build.compile_in_step(translation.in_step));
  cache.store(key, objects);
  return unpacked(objects);
}

}  // namespace abreast::detail::cpu
