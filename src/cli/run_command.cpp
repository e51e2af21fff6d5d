#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>

#include "cli/run_report.hpp"
#include "cli/subcommands.hpp"
#include "loader/driver.hpp"
#include "profile/program.hpp"
#include "profile/recorded_run.hpp"
#include "system/programs.hpp"
#include "system/temporary_folder.hpp"

namespace abreast::detail {
namespace {

struct Preloading {
  std::map<std::string, std::string> variables{};
  std::string why_not{};
};

// Ours goes last, since a sanitizer's library must be first.
Preloading preload_the_gate(const TemporaryFolder& tallies) try {
  load_driver();
  const std::string gate = profile::find_own_library("libabreast_gate.so").string();
  if (gate.find_first_of(" :") != std::string::npos)
    return {.why_not = fmt::format(
                "LD_PRELOAD cannot name {}. Install abreast where no folder has a space or a colon.", gate)};
  const std::string others = environment_variable("LD_PRELOAD");
  return {{{"LD_PRELOAD", others.empty() ? gate : others + ":" + gate},
           {gate::folder_variable, tallies.path().string()}}};
} catch (const NoGpu& absent) {
  return {.why_not = absent.reason()};
} catch (const DeviceError& error) {
  return {.why_not = error.what()};
}

void write_report(const std::filesystem::path& file, std::ios::openmode mode, const std::string& text) {
  if (!(std::ofstream(file, mode) << text << std::flush))
    throw ArgumentError(fmt::format("{} cannot be written: {}. Give --json another path.", file.string(),
                                    std::strerror(errno)));
}

}  // namespace

int run_behind_the_gate(const RunCommand& command) {
  const std::filesystem::path json = command.json.empty() ? "" : profile::for_this_rank(command.json);
  if (!json.empty())
    write_report(json, std::ios::app, "");  // so that a wrong path is found before the program runs
  const TemporaryFolder tallies;
  const Preloading preloading = preload_the_gate(tallies);
  const int status = profile::run_program(command.program, preloading.variables);

  const RunReport report(tallies.path(), preloading.why_not);
  if (!command.quiet) std::cerr << report.text();
  try {
    if (!json.empty()) write_report(json, std::ios::trunc, report.json());
  } catch (const ArgumentError& error) {
    std::cerr << "abreast: " << error.what() << '\n';
  }
  return status;
}

}  // namespace abreast::detail
