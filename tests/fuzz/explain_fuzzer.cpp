// Gives any bytes to the readers, the model and the reports. Only a TraceError may come out.

#include <simdjson.h>
#include <sys/mman.h>
#include <unistd.h>

#include <abreast/explain.hpp>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static simdjson::dom::parser parser;
  static const int file = memfd_create("trace", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) std::abort();
  try {
    const abreast::Report report = abreast::explain("/proc/self/fd/" + std::to_string(file));
    const std::string page = report.html();
    const bool is_json = parser.parse(report.json()).error() == simdjson::SUCCESS;
    const bool steers_terminal = report.text().find('\x1b') != std::string::npos;
    const bool has_two_scripts = page.find("</script", page.find("</script") + 1) == page.rfind("</script");
    if (!is_json || steers_terminal || !has_two_scripts) std::abort();
  } catch (const abreast::TraceError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
