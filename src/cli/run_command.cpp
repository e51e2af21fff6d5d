#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <regex>

#include "cli/run_report.hpp"
#include "cli/subcommands.hpp"
#include "gate/assembler_process.hpp"
#include "loader/driver.hpp"
#include "profile/program.hpp"
#include "profile/recorded_run.hpp"
#include "system/programs.hpp"
#include "system/temporary_folder.hpp"
#include "trace/names.hpp"

namespace abreast::detail {
namespace {

struct Preloading {
  std::map<std::string, std::string> variables{};
  std::string why_not{};
  bool reaches_python = false;
};

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ":" + second;
}

void check_names(const std::vector<std::string>& functions) {
  const std::regex well_formed(R"(([^:,./ ]+\.)*[^:,./ ]+:([^:,./ ]+\.)*[^:,./ ]+)");
  for (const std::string& each : functions) {
    if (std::regex_match(each, well_formed) && each.find(".py:") == std::string::npos) continue;
    throw ArgumentError(
        fmt::format("--replay {} does not name a function. Give its module and its name, as in solver:step "
                    "for step in solver.py, "
                    "or solver:Model.step for a method.",
                    trace::printable(each)));
  }
}

// Ours goes last, since a sanitizer's library must be first. Python runs the sitecustomize.py in _boot.
Preloading preload_the_gate(const TemporaryFolder& tallies, const RunCommand& command) try {
  load_driver();
  const std::string gate = profile::find_own_library("libabreast_gate.so").string();
  if (gate.find_first_of(" :") != std::string::npos)
    return {.why_not = fmt::format(
                "LD_PRELOAD cannot name {}. Install abreast where no folder has a space or a colon.", gate)};
  Preloading preloading{{{"LD_PRELOAD", joined(environment_variable("LD_PRELOAD"), gate)},
                         {gate::folder_variable, tallies.path().string()},
                         {"ABREAST_RUN_REPLAY", fmt::format("{}", fmt::join(command.replay, ","))}}};
  const auto boot = std::filesystem::path(gate).replace_filename("_boot");
  preloading.reaches_python = std::filesystem::exists(boot);
  if (preloading.reaches_python)
    preloading.variables["PYTHONPATH"] = joined(boot, environment_variable("PYTHONPATH"));
  return preloading;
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
  check_names(command.replay);
  const std::filesystem::path json = command.json.empty() ? "" : profile::for_this_rank(command.json);
  if (!json.empty())
    write_report(json, std::ios::app, "");  // so that a wrong path is found before the program runs
  const TemporaryFolder tallies;
  const Preloading preloading = preload_the_gate(tallies, command);
  std::optional<gate::AssemblerProcess> assembler;
  if (preloading.why_not.empty()) assembler.emplace(tallies.path());
  const int status = profile::run_program(command.program, preloading.variables);

  const RunReport report(tallies.path(), preloading.why_not, preloading.reaches_python, command.replay);
  if (!command.quiet) std::cerr << report.text();
  try {
    if (!json.empty()) write_report(json, std::ios::trunc, report.json());
  } catch (const ArgumentError& error) {
    std::cerr << "abreast: " << error.what() << '\n';
  }
  return status;
}

}  // namespace abreast::detail
