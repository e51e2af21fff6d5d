#include "table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

constexpr int warm_up_runs = 5;
constexpr int most_warm_up_runs = 200;
constexpr int timed_runs = 21;

struct Entry {
  std::string row;
  std::string name;
  std::function<Contender()> make;
  Company company;
};

struct Target {
  std::string row;
  std::string ours;
  Bound bound;
  double factor;
  std::string baseline;
  std::optional<double> ratio{};
};

using Medians = std::map<std::pair<std::string, std::string>, double>;

std::vector<Entry> entries;
std::vector<Target> targets;

double time_us(const Contender& contender) {
  contender.before();
  const auto start = std::chrono::steady_clock::now();
  contender.run();
  const auto end = std::chrono::steady_clock::now();
  contender.after();
  return std::chrono::duration<double, std::micro>(end - start).count();
}

Contender warmed_up(const Entry& entry) {
  Contender contender = entry.make();
  for (int run = 0, warm_runs = 0; warm_runs < warm_up_runs && run < most_warm_up_runs; ++run) {
    contender.before();
    contender.run();
    warm_runs = contender.is_warm() ? warm_runs + 1 : 0;
    // Leaves time for a graph that is being built in the background.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return contender;
}

void time_in_turns(std::span<const Entry> heat, Medians& medians) {
  std::vector<Contender> contenders;
  for (const Entry& entry : heat) contenders.push_back(warmed_up(entry));
  std::vector<std::vector<double>> times(heat.size());
  for (int run = 0; run < timed_runs; ++run) {
    for (std::size_t which = 0; which < heat.size(); ++which) {
      // The others have had the caches meanwhile.
      if (heat.size() > 1) time_us(contenders[which]);
      times[which].push_back(time_us(contenders[which]));
    }
  }
  for (std::size_t which = 0; which < heat.size(); ++which) {
    std::vector<double>& sorted = times[which];
    std::ranges::sort(sorted);
    const double median = medians[{heat[which].row, heat[which].name}] = sorted[sorted.size() / 2];
    fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.0f} |\n", heat[which].row, heat[which].name, median,
               sorted.front(), sorted.back());
  }
}

}  // namespace

bool report_targets() {
  fmt::print("\n| work | how | against | target | measured | |\n|---|---|---|---|--:|---|\n");
  require(std::ranges::any_of(targets, [](const Target& each) { return each.ratio.has_value(); }),
          "no row has that name");
  bool all_met = true;
  for (const Target& target : targets) {
    const bool faster = target.bound == Bound::times_faster_than;
    if (!target.ratio) continue;
    const double ratio = *target.ratio;
    const bool met = faster ? ratio >= target.factor : ratio <= target.factor;
    const std::string figures = target.bound == Bound::within_microseconds
                                    ? fmt::format("at most {} us | {:.0f} us", target.factor, ratio)
                                    : fmt::format("{} {}x {} | {:.2f}x", faster ? "at least" : "at most",
                                                  target.factor, faster ? "the speed" : "the time", ratio);
    fmt::print("| {} | {} | {} | {} | {} |\n", target.row, target.ours, target.baseline, figures,
               met ? "met" : "MISSED");
    all_met = all_met && met;
  }
  return all_met;
}

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("The benchmark is void: " + what);
}

void add_contender(const std::string& row, const std::string& name, std::function<Contender()> make,
                   Company company) {
  entries.push_back({row, name, std::move(make), company});
}

void add_target(const std::string& row, const std::string& ours, Bound bound, double factor,
                const std::string& baseline) {
  targets.push_back({row, ours, bound, factor, baseline});
}

void add_measured_target(const std::string& row, const std::string& ours, double ratio, double at_most,
                         const std::string& baseline) {
  targets.push_back({row, ours, Bound::within_times_of, at_most, baseline, ratio});
}

void run_rows(std::string_view filter) {
  const auto left_out = [&](const auto& each) { return each.row.find(filter) == std::string::npos; };
  std::erase_if(entries, left_out);
  if (entries.empty()) return;

  fmt::print("\n| work | how | median, us | fastest | slowest |\n|---|---|--:|--:|--:|\n");
  Medians medians;
  for (auto first = entries.begin(); first != entries.end();) {
    const auto apart = [&](const Entry& entry) {
      return entry.row != first->row || entry.company == Company::alone || first->company == Company::alone;
    };
    const auto last = std::find_if(first + 1, entries.end(), apart);
    time_in_turns({first, last}, medians);
    first = last;
  }
  for (Target& target : targets) {
    if (target.ratio || left_out(target)) continue;
    const double unit =
        target.bound == Bound::within_microseconds ? 1 : medians.at({target.row, target.baseline});
    const double ratio = medians.at({target.row, target.ours}) / unit;
    target.ratio = target.bound == Bound::times_faster_than ? 1 / ratio : ratio;
  }
}
