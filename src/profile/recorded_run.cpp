#include "profile/recorded_run.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <cerrno>

#include "explain/analysis.hpp"
#include "loader/cupti.hpp"
#include "loader/driver.hpp"
#include "profile/program.hpp"
#include "profile/program_files.hpp"
#include "recorder/environment.hpp"
#include "system/programs.hpp"
#include "system/ranks.hpp"
#include "trace/writer.hpp"

namespace abreast::detail::profile {
namespace {

namespace fs = std::filesystem;

constexpr const char* cuda_injection = "CUDA_INJECTION64_PATH";
constexpr const char* nvtx_injection = "NVTX_INJECTION64_PATH";

// Of the program or the library that this code is in.
fs::path own_folder() {
  Dl_info symbol{};
  link_map* module = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  std::error_code gone;
  return fs::canonical(module != nullptr && *module->l_name != '\0' ? module->l_name : "/proc/self/exe", gone)
      .parent_path();
}

std::string rank_suffix() {
  return launched_rank() && has_other_ranks() ? fmt::format(".rank{}", *launched_rank()) : "";
}

fs::path output_for(const fs::path& given) {
  std::error_code missing;
  for (int number = 1; given.empty(); ++number) {
    fs::path free = fmt::format("abreast-{}{}.json.gz", number, rank_suffix());
    if (!fs::exists(free, missing)) return free;
  }
  if (fs::is_directory(given, missing) || !given.has_filename())
    throw ArgumentError(fmt::format("{} is a folder. Give -o a file's name, such as trace.json.gz.",
                                    trace::printable(given.string())));
  return for_this_rank(given);
}

}  // namespace

fs::path for_this_rank(const fs::path& file) {
  std::string name = file.filename().string();
  return file.parent_path() / name.insert(std::min(name.rfind(".json"), name.size()), rank_suffix());
}

fs::path find_own_library(const char* name) {
  const fs::path folder = own_folder();
  for (const fs::path& path : {folder / name, folder / ABREAST_RECORDER_FOLDER / name}) {
    std::error_code missing;
    if (fs::exists(path, missing)) return path.lexically_normal();
  }
  throw DeviceError(fmt::format("{} was not found from {}. Install abreast again.", name, folder.string()));
}

RecordedRun::RecordedRun(const fs::path& output) : output_(output_for(output)) {
  trace::check_may_write_over(output_);
  if (!environment_variable(cuda_injection).empty())
    throw StateError(fmt::format(
        "{} is set, so another profiler is recording already, and CUPTI serves only one. Run without that "
        "one, or unset it.",
        cuda_injection));
  const int driver = driver_version();
  try {
    const NvidiaLibrary cupti = find_cupti(driver);
    const std::string recorder = find_recorder().string();
    variables_ = {{cuda_injection, recorder},
                  {nvtx_injection, recorder},
                  {recorder::cupti_variable, fmt::format("{} {}", cupti.major_version, cupti.path.string())}};
  } catch (const DeviceError& error) {
    // With no driver there is nothing to lose by running the program.
    if (driver != 0)
      throw DeviceError(fmt::format("Recording cannot start, so the program was not run. {}", error.what()));
    lacking_ = error.what();
  }

  // Beside the trace, where there is room for it, and where other machines may reach it.
  std::string parts = fs::absolute(output_).string() + ".parts-XXXXXX";
  if (mkdtemp(parts.data()) == nullptr)
    throw ArgumentError(fmt::format("{} cannot be written: {}. Give -o another path.",
                                    trace::printable(output_.string()),
                                    std::generic_category().message(errno)));
  parts_ = variables_[recorder::folder_variable] = parts;
}

RecordedRun::~RecordedRun() {
  std::error_code not_empty;
  fs::remove(parts_, not_empty);
}

int RecordedRun::run(const std::vector<std::string>& command) const {
  return run_program(command, variables_);
}

std::string RecordedRun::why_nothing_ran(bool any_started_cuda) const {
  if (any_started_cuda)
    return "The program launched no kernel and made no copy. Check that it reaches its GPU code.";
  try {
    load_driver();
  } catch (const DeviceError& error) {
    const auto* absent = dynamic_cast<const NoGpu*>(&error);
    return fmt::format(
        "{} Record on a machine with a GPU; `abreast explain` reads the trace anywhere. For abreast's CPU "
        "device, use "
        "ab.profile().{}",
        absent != nullptr ? absent->reason() : error.what(), lacking_.empty() ? "" : "\nAlso, " + lacking_);
  }
  return "No process started CUDA; `abreast doctor` checks the GPU. If the work runs in a container, on "
         "another machine or with a cleared environment, put `abreast profile` inside that, straight before "
         "the program.";
}

Report RecordedRun::finish(const trace::Progress& progress) {
  std::error_code ignored;
  std::vector<fs::path> files(fs::directory_iterator(parts_, ignored), {});
  std::ranges::sort(files);
  std::shared_ptr<const explain::Analysis> analysis;
  try {
    LocalFiles program;
    trace::Trace trace = trace::read_spools(files, progress, &program).trace;
    if (trace.operations.empty()) {
      fs::remove_all(parts_, ignored);
      throw StateError("No GPU work was recorded. " + (trace.notes.empty()
                                                           ? why_nothing_ran(!files.empty())
                                                           : fmt::format("{}", fmt::join(trace.notes, " "))));
    }
    analysis = explain::analyse_recording(std::move(trace), output_.string(), [&](const trace::Trace& kept) {
      trace::write_trace(kept, output_);
      fs::remove_all(parts_, ignored);
    });
  } catch (const std::exception& error) {
    if (!fs::exists(parts_, ignored)) throw;
    throw TraceError(fmt::format("{}\nThe recording is kept in {}, which `abreast explain` reads.",
                                 error.what(), trace::printable(parts_.string())));
  }
  return Report(analysis);
}

}  // namespace abreast::detail::profile
