#include "cli/command.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "abreast/explain.hpp"
#include "cli/progress_line.hpp"
#include "trace/names.hpp"

namespace abreast::detail {
namespace {

constexpr int bad_input = 2;

struct ExplainCommand {
  std::string trace;
  std::string page;
  bool json = false;
  ExplainOptions options;
};

TextStyle style_of_output() {
  if (isatty(STDOUT_FILENO) == 0) return {};
  const auto variable = [](const char* name) {
    return std::string_view(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  TextStyle style{.colour = variable("NO_COLOR").empty() && variable("TERM") != "dumb"};
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0) style.columns = size.ws_col - 1U;
  return style;
}

// An HTML page is written over, but a trace never is.
void check_page_path(const std::string& page) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(page, missing)) return;
  char first = '<';
  std::ifstream(page) >> first;
  if (first != '<' && !page.ends_with(".html"))
    throw ArgumentError(
        trace::printable(page) +
        " exists and is not a page, so --html does not write over it. Give a new name, such as report.html.");
}

void write_page(const std::string& path, const Report& report) {
  const std::string page = report.html();
  std::ofstream file(path, std::ios::binary);
  if (!(file << page << std::flush))
    throw ArgumentError(trace::printable(path) + " cannot be written: " +
                        std::generic_category().message(errno) + ". Give --html another path.");
}

void run_explain(ExplainCommand command) {
  check_page_path(command.page);
  const Report report = [&] {
    ProgressLine line;
    command.options.progress = [&](double part) { line.show(part); };
    return abreast::explain(command.trace, command.options);
  }();
  std::cout << (command.json ? report.json() : report.text(style_of_output())) << std::flush;
  if (!command.page.empty()) write_page(command.page, report);
  if (!std::cout)
    throw ArgumentError(
        "The report could not be written to standard output. Check that there is room for it.");
}

}  // namespace

int run_command(std::vector<std::string> arguments) {
  CLI::App app("Make GPU work overlap, and see why when it doesn't.", "abreast");
  app.set_version_flag("--version", "abreast " ABREAST_VERSION);

  ExplainCommand command;
  CLI::App& explain = *app.add_subcommand(
      "explain", "Say why a trace's GPU work did not overlap, and what each fix would gain");
  explain
      .add_option("TRACE", command.trace,
                  "A PyTorch profiler trace, an Nsight Systems SQLite export, or a folder of ranks")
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

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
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
