#include "cli/run_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <numeric>
#include <vector>

namespace abreast::detail {
namespace {

struct Wording {
  std::string_view key;
  std::string_view text;  // completes "12 launches ..."
};

// In the order of gate::Reason.
constexpr std::array<Wording, gate::reasons> wordings{{
    {"first_of_its_kind", "were the first of their kernel and shape, which the driver must check"},
    {"sparse", "came too far apart to gain"},
    {"no_gain",
     "gained nothing when that was tried, since the program soon waited for them, or the host was busy"},
    {"in_a_capture", "came while a graph was being captured"},
    {"watched", "were being watched by ab.replay or a scope"},
    {"thread_stream", "were on a per-thread default stream, which no other thread can use"},
    {"special_launch", "had clusters or other attributes"},
    {"one_core", "had only one core. With mpirun, add --map-by slot:PE=2"},
    {"blocking_launches", "were made under CUDA_LAUNCH_BLOCKING. Unset it"},
    {"unseen_calls", "were beside a library that reaches the driver in a way that cannot be seen"},
    {"late_failure", "came after a held call had failed"},
}};

}  // namespace

RunReport::RunReport(const std::filesystem::path& tallies, std::string why_no_gate)
    : why_no_gate_(std::move(why_no_gate)) {
  std::error_code missing;
  for (const auto& file : std::filesystem::directory_iterator(tallies, missing)) {
    gate::Tally one;
    if (!std::ifstream(file.path(), std::ios::binary).read(reinterpret_cast<char*>(&one), sizeof one))
      continue;
    sum_.held_launches += one.held_launches;
    sum_.driver_ns += one.driver_ns;
    sum_.waited_ns += one.waited_ns;
    std::ranges::transform(sum_.passed_launches, one.passed_launches, sum_.passed_launches.begin(),
                           std::plus());
    for (const auto& [call, times] : one.waits) {
      if (times != 0) waits_[{call.data(), strnlen(call.data(), call.size())}] += times;
    }
  }
}

std::uint64_t RunReport::launches() const {
  return std::accumulate(sum_.passed_launches.begin(), sum_.passed_launches.end(), sum_.held_launches);
}

std::string RunReport::text() const {
  if (!why_no_gate_.empty()) return fmt::format("abreast: The program ran as it is. {}\n", why_no_gate_);
  if (launches() == 0) return "abreast: The program launched no kernel.\n";
  std::string text = fmt::format("abreast: {} of {} launches were made by a second thread.\n",
                                 sum_.held_launches, launches());
  if (sum_.held_launches != 0) {
    text += fmt::format("  It spent {:.1f} ms in the driver, and the program waited for {:.1f} ms of that",
                        static_cast<double>(sum_.driver_ns) / 1e6, static_cast<double>(sum_.waited_ns) / 1e6);
    const auto commonest = std::ranges::max_element(waits_, {}, [](const auto& each) { return each.second; });
    text += commonest != waits_.end() ? fmt::format(", most often at {}.\n", commonest->first) : ".\n";
  }
  for (std::size_t reason = 0; reason < gate::reasons; ++reason) {
    // Under a twentieth has not held it back.
    if (20 * sum_.passed_launches[reason] >= launches())
      text += fmt::format("  {} launches {}.\n", sum_.passed_launches[reason], wordings[reason].text);
  }
  return text;
}

// The names are the driver's own, and need no escapes.
std::string RunReport::json() const {
  std::vector<std::string> passed;
  for (std::size_t reason = 0; reason < gate::reasons; ++reason) {
    if (sum_.passed_launches[reason] != 0)
      passed.push_back(fmt::format("\"{}\": {}", wordings[reason].key, sum_.passed_launches[reason]));
  }
  std::vector<std::string> waits;
  waits.reserve(waits_.size());
  for (const auto& [call, times] : waits_) waits.push_back(fmt::format("\"{}\": {}", call, times));
  return fmt::format(
      "{{\"schema\": 1, \"gate\": {}, \"launches\": {}, \"held\": {}, \"passed\": {{{}}}, \"driver_ms\": {}, "
      "\"waited_ms\": {}, \"waits\": {{{}}}}}\n",
      why_no_gate_.empty(), launches(), sum_.held_launches, fmt::join(passed, ", "),
      static_cast<double>(sum_.driver_ns) / 1e6, static_cast<double>(sum_.waited_ns) / 1e6,
      fmt::join(waits, ", "));
}

}  // namespace abreast::detail
