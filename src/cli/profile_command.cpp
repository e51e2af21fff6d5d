#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "cli/progress_line.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "profile/recorded_run.hpp"
#include "trace/read.hpp"

namespace abreast::detail {

// Standard output is the program's alone. The report is one write, since other ranks may be writing theirs.
int run_profile(const ProfileCommand& command) {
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

}  // namespace abreast::detail
