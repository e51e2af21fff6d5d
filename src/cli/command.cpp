#include "cli/command.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <iostream>

#include "cli/subcommands.hpp"
#include "profile/program.hpp"

namespace abreast::detail {
namespace {

constexpr int bad_input = 2;

// The program begins after --, or at the first word that is not an option of ours. The parser must not see
// its arguments, whatever they look like.
std::vector<std::string> take_program(std::vector<std::string>& arguments) {
  if (arguments.empty() || (arguments.front() != "profile" && arguments.front() != "run")) return {};
  const auto takes_a_value = [](const std::string& word) {
    return word == "-o" || word == "--output" || word == "--json" || word == "--replay";
  };
  auto word = arguments.begin() + 1;
  while (word != arguments.end() && word->starts_with('-') && *word != "--")
    word += takes_a_value(*word) && word + 1 != arguments.end() && word[1] != "--" ? 2 : 1;
  std::vector<std::string> program(word != arguments.end() && *word == "--" ? word + 1 : word,
                                   arguments.end());
  arguments.erase(word, arguments.end());
  return program;
}

// For a subcommand that starts a program: it ends as that program did.
template <class Command>
int run_and_end_alike(std::string_view name, const Command& command, int (*run)(const Command&)) {
  if (command.program.empty())
    throw ArgumentError(
        fmt::format("{0} needs a program to run, as in: abreast {0} -- python solver.py", name));
  try {
    return profile::end_like(run(command));
  } catch (const profile::NotStarted& error) {
    std::cerr << "abreast: " << error.what() << '\n';
    return error.status;
  }
}

}  // namespace

int run_command(std::vector<std::string> arguments) {
  CLI::App app("Make GPU work overlap, and see why when it doesn't.", "abreast");
  app.set_version_flag("--version", "abreast " ABREAST_VERSION);

  ProfileCommand recording{.output = "", .program = take_program(arguments)};
  CLI::App& profile = *app.add_subcommand("profile", "Record any CUDA program, unmodified, and explain it");
  profile
      .add_option("-o,--output", recording.output,
                  "The trace to write; by default abreast-1.json.gz, or the next free number")
      ->type_name("FILE");
  profile.footer("The program and its arguments follow, as in: abreast profile -- python solver.py");

  RunCommand running{.json = "", .replay = {}, .program = recording.program};
  CLI::App& run = *app.add_subcommand(
      "run", "Run any CUDA program, unmodified, with its launches in graphs and side by side");
  run.add_flag("--quiet", running.quiet, "Say nothing when it ends");
  run.add_option("--json", running.json, "Write what was done as JSON")->type_name("FILE");
  run.add_option("--replay", running.replay,
                 "Apply abreast.replay to this Python function. It may be repeated")
      ->type_name("MODULE:FUNCTION")
      ->allow_extra_args(false);
  run.footer("The program and its arguments follow, as in: abreast run -- python solver.py");

  ExplainCommand command;
  CLI::App& explain = *app.add_subcommand(
      "explain", "Say why a trace's GPU work did not overlap, and what each fix would gain");
  explain
      .add_option("TRACE", command.trace,
                  "A trace from `abreast profile` or PyTorch's profiler, an Nsight Systems SQLite export, or "
                  "a folder of ranks")
      ->required()
      ->type_name("");
  explain.add_flag("--json", command.json, "Print the report as JSON");
  explain.add_option("--html", command.page, "Also write a page with a timeline")->type_name("FILE");
  explain
      .add_option_function<double>(
          "--from", [&](double ms) { command.options.from_ms = ms; }, "Leave out what starts earlier")
      ->type_name("MS");
  explain
      .add_option_function<double>(
          "--to", [&](double ms) { command.options.to_ms = ms; }, "Leave out what starts later")
      ->type_name("MS");
  explain
      .add_option("--range", command.options.range,
                  "Only the time from this NVTX range's or annotation's first work to its last")
      ->type_name("NAME");

  const CLI::App& doctor =
      *app.add_subcommand("doctor", "Check what this machine can overlap, and which settings are in the way");
  app.require_subcommand(0, 1);

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
    if (profile.parsed()) return run_and_end_alike("profile", recording, run_profile);
    if (run.parsed()) return run_and_end_alike("run", running, run_behind_the_gate);
    if (doctor.parsed()) return run_doctor();
    if (!explain.parsed()) return std::cerr << app.help(), bad_input;
    run_explain(command);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_input;
  } catch (const Error& error) {
    std::cerr << "abreast: " << error.what() << '\n';
  } catch (const std::bad_alloc&) {
    std::cerr << "abreast: There is not enough memory for this trace. Record a few steps only.\n";
  }
  return bad_input;
}

}  // namespace abreast::detail
