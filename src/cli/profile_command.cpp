#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "cli/progress_line.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "profile/program.hpp"
#include "profile/recorded_run.hpp"
#include "trace/read.hpp"

namespace abreast::detail {
namespace {

// Standard output is the program's alone. The report is one write, since other ranks may be writing theirs.
int record_and_report(const ProfileCommand& command) {
  profile::RecordedRun run(command.output);
  const int status = run.run(command.program);
  try {
    const Report report = [&] {
      ProgressLine line;
      return run.finish([&](double part) { line.show(part); });
    }();
    const std::string file = trace::for_a_shell(run.output());
    std::cerr << fmt::format(
        "\n{}\nThe trace is in {}. For its timeline:\n  abreast explain {} --html report.html\n",
        report.text(style_for(STDERR_FILENO)), file, file);
  } catch (const std::exception& error) {
    std::cerr << fmt::format("abreast: {}\n", error.what());
  }
  return status;
}

}  // namespace

int run_profile(const ProfileCommand& command) {
  if (command.program.empty())
    throw ArgumentError("profile needs a program to run, as in: abreast profile -- python solver.py");
  try {
    return profile::end_like(record_and_report(command));
  } catch (const profile::NotStarted& error) {
    std::cerr << "abreast: " << error.what() << '\n';
    return error.status;
  }
}

}  // namespace abreast::detail
