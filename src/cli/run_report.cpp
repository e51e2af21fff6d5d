#include "cli/run_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <numeric>
#include <vector>

#include "trace/json_text.hpp"
#include "trace/names.hpp"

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
    {"no_gain", "gained nothing when that was tried, since the program soon waited for them, or for the GPU"},
    {"busy_host", "came while the host had no core to spare"},
    {"behind_a_host_function",
     "came soon after a stream callback, which a full queue could keep from running"},
    {"in_a_capture", "came while a graph was being captured"},
    {"watched", "were being watched by ab.replay or a scope"},
    {"urgent", "were urgent, and got the highest priority"},
    {"special_launch", "were cooperative, or NCCL's, or had other attributes that cannot be held"},
    {"threads_and_contexts",
     "came from several threads with contexts of their own. Use a process for each GPU"},
    {"one_core", "had only one core. With mpirun, add --map-by slot:PE=2"},
    {"blocking_launches", "were made under CUDA_LAUNCH_BLOCKING. Unset it"},
    {"unseen_calls", "were beside a library that reaches the driver in a way that cannot be seen"},
    {"late_failure", "came after a held call had failed"},
}};

template <std::size_t Size>
std::string text_in(const std::array<char, Size>& letters) {
  return trace::printable({letters.data(), strnlen(letters.data(), Size)});
}

double milliseconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

}  // namespace

RunReport::RunReport(const std::filesystem::path& tallies, std::string why_no_gate, bool reaches_python,
                     const std::vector<std::string>& replayed)
    : why_no_gate_(std::move(why_no_gate)) {
  add({});
  bool was_python = false;
  std::error_code missing;
  for (const auto& file : std::filesystem::directory_iterator(tallies, missing)) {
    const std::string name = file.path().filename();
    const bool is_a_tally = name.starts_with(gate::tally_prefix);
    if (!is_a_tally && !name.starts_with("notes-")) continue;
    std::ifstream in(file.path(), std::ios::binary);
    if (gate::Tally one; is_a_tally && in.read(reinterpret_cast<char*>(&one), sizeof one)) {
      add(one);
      was_python = was_python || one.is_python;
    }
    for (std::string subject, note; !is_a_tally && std::getline(in, subject) && std::getline(in, note);)
      notes_[trace::printable(subject)] = trace::printable(note);
  }
  if (why_no_gate_.empty() && !reaches_python && (was_python || !replayed.empty())) {
    notes_["Python"] =
        "got no shortcuts and no --replay, since this command was installed without the Python package. Use "
        "the one that pip installs";
    return;
  }
  for (const std::string& function : replayed) {
    notes_.try_emplace(
        trace::printable(function),
        "was never defined. It must be at the top level of its module or of a class there, and Python "
        "must run without -E, -I and -S");
  }
}

void RunReport::add(const gate::Tally& tally) {
  counts_["held"] += tally.held_launches;
  counts_["native"] += tally.native_launches;
  counts_["graphed"] += tally.graphed_launches;
  counts_["batched"] += tally.batched_launches;
  counts_["fused"] += tally.fused_launches;
  counts_["overlapped"] += tally.overlapped_launches;
  counts_["graphs"] += tally.graphs;
  driver_ns_ += tally.driver_ns;
  waited_ns_ += tally.waited_ns;
  std::ranges::transform(passed_, tally.passed_launches, passed_.begin(), std::plus());
  for (const auto& [call, times] : tally.waits) {
    if (times != 0) waits_[text_in(call)] += times;
  }
  for (const auto& [kernel, why] : tally.obstacles) {
    if (why.front() != 0) obstacles_[text_in(kernel)] = text_in(why);
  }
}

std::uint64_t RunReport::launches() const {
  return std::accumulate(passed_.begin(), passed_.end(), counts_.at("held"));
}

std::string RunReport::what_was_done() const {
  std::string text;
  if (counts_.at("graphed") != 0) {
    text += fmt::format("  {} ran in {} graph{}", counts_.at("graphed"), counts_.at("graphs"),
                        counts_.at("graphs") == 1 ? "" : "s");
    for (const char* separator = ": "; const char* way : {"overlapped", "batched", "fused"}) {
      if (counts_.at(way) != 0)
        text += fmt::format("{}{} {}", std::exchange(separator, ", "), counts_.at(way), way);
    }
    text += ".\n";
  }
  if (counts_.at("native") != 0)
    text += fmt::format("  {} skipped Numba's or PyCUDA's own Python.\n", counts_.at("native"));
  if (counts_.at("held") == 0) return text;
  text += fmt::format("  Issuing took {:.1f} ms, and the program waited for {:.1f} ms",
                      milliseconds(driver_ns_), milliseconds(waited_ns_));
  const auto commonest = std::ranges::max_element(waits_, {}, [](const auto& each) { return each.second; });
  return text + (commonest != waits_.end() ? fmt::format(", most often at {}.\n", commonest->first) : ".\n");
}

std::string RunReport::text() const {
  if (!why_no_gate_.empty()) return fmt::format("abreast: The program ran as it is. {}\n", why_no_gate_);
  std::string notes;
  for (const auto& [subject, note] : notes_) notes += fmt::format("  {} {}.\n", subject, note);
  if (launches() == 0) return "abreast: The program launched no kernel.\n" + notes;
  std::string text = fmt::format("abreast: {} of {} launches were held.\n", counts_.at("held"), launches()) +
                     what_was_done();
  for (std::size_t reason = 0; reason < gate::reasons; ++reason) {
    // Under a twentieth has not held it back.
    if (20 * passed_[reason] >= launches())
      text += fmt::format("  {} launches {}.\n", passed_[reason], wordings[reason].text);
  }
  for (const auto& [kernel, why] : obstacles_)
    text += fmt::format("  {} is not batched or fused: it {}.\n", kernel, why);
  return text + notes;
}

std::string RunReport::json() const {
  const auto fields = [](const auto& entries, const auto& spell) {
    std::vector<std::string> all;
    all.reserve(entries.size());
    for (const auto& [name, value] : entries)
      all.push_back(fmt::format("{}: {}", trace::to_json(name), spell(value)));
    return fmt::format("{}", fmt::join(all, ", "));
  };
  const auto quoted = [](const std::string& text) { return trace::to_json(text); };
  std::map<std::string_view, std::uint64_t> passed;
  for (std::size_t reason = 0; reason < gate::reasons; ++reason) {
    if (passed_[reason] != 0) passed[wordings[reason].key] = passed_[reason];
  }
  return fmt::format(
      "{{\"schema\": 1, \"gate\": {}, \"launches\": {}, {}, \"passed\": {{{}}}, \"driver_ms\": {}, "
      "\"waited_ms\": {}, \"waits\": {{{}}}, \"obstacles\": {{{}}}, \"notes\": {{{}}}}}\n",
      why_no_gate_.empty(), launches(), fields(counts_, std::identity()), fields(passed, std::identity()),
      milliseconds(driver_ns_), milliseconds(waited_ns_), fields(waits_, std::identity()),
      fields(obstacles_, quoted), fields(notes_, quoted));
}

}  // namespace abreast::detail
