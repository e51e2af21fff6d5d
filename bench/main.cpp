// Usage: gpu_bench [part of a row's name | latency]
// Exits with 1 if a target is missed, and with 2 if an answer is wrong or work took another path than it
// should.

#include <abreast/abreast.hpp>
#include <cstdio>
#include <iostream>

#include "table.hpp"

int main(int argc, char** argv) {
  const std::string_view filter = argc > 1 ? argv[1] : "";
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // it runs for minutes
  try {
    if (filter.empty()) report_first_calls();
    std::cout << '\n' << abreast::device_info() << '\n';
    add_comparisons();
    add_scaling();
    add_tuning();
    add_copies();
    // Urgency leaves the runtime with fewer lanes for a while, so these come last.
    add_reservation_cost();
    run_rows(filter);
    const bool flat = !filter.empty() || report_memory();
    if (filter.empty() || filter == "latency") report_latencies();
    if (filter.empty() || filter == "chain") report_plan_memory();
    return report_targets() && flat ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
