#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <iostream>

#include "cli/progress_line.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "trace/names.hpp"

namespace abreast::detail {
namespace {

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

}  // namespace

void run_explain(ExplainCommand command) {
  check_page_path(command.page);
  const Report report = [&] {
    ProgressLine line;
    command.options.progress = [&](double part) { line.show(part); };
    return abreast::explain(command.trace, command.options);
  }();
  std::cout << (command.json ? report.json() : report.text(style_for(STDOUT_FILENO))) << std::flush;
  if (!command.page.empty()) write_page(command.page, report);
  if (!std::cout)
    throw ArgumentError(
        "The report could not be written to standard output. Check that there is room for it.");
}

}  // namespace abreast::detail
