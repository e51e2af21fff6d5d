#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "doctor/doctor.hpp"

namespace abreast::detail {

int run_doctor() {
  const bool colour = style_for(STDOUT_FILENO).colour;
  const auto styled = [&](const char* code, const std::string& text) {
    return colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : text;
  };
  int problems = 0;
  for (const doctor::Section& section : doctor::examine_machine()) {
    std::cout << styled("1", section.heading) << '\n';
    for (const doctor::Check& check : section.checks) {
      std::cout << fmt::format("{} {:<19} {}\n", check.fix.empty() ? " " : styled("31", "!"), check.subject,
                               check.found);
      if (check.fix.empty()) continue;
      std::cout << "    Fix: " << check.fix << '\n';
      ++problems;
    }
    std::cout << '\n';
  }
  std::cout << (problems == 0
                    ? "No problem was found."
                    : fmt::format("{} marked with ! above.",
                                  problems == 1 ? "1 problem is" : fmt::format("{} problems are", problems)))
            << '\n'
            << std::flush;
  return problems == 0 ? 0 : 1;
}

}  // namespace abreast::detail
