#include "table.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

constexpr int warm_up_runs = 5;
constexpr int timed_runs = 21;

struct Target {
  std::string row;
  std::string ours;
  Bound bound;
  double factor;
  std::string baseline;
};

std::vector<Target> targets;

std::string full_name(const std::string& row, const std::string& name) { return row + " | " + name; }

class Medians : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    fmt::print("\n| work | how | median, us | fastest | slowest |\n|---|---|--:|--:|--:|\n");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    std::vector<double> times;
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) times.push_back(run.GetAdjustedRealTime());
    }
    if (times.empty()) return;
    std::ranges::sort(times);
    const std::string& name = runs.front().run_name.function_name;
    medians[name] = times[times.size() / 2];
    fmt::print("| {} | {:.0f} | {:.0f} | {:.0f} |\n", name, medians[name], times.front(), times.back());
  }

  std::map<std::string, double> medians;
};

}  // namespace

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("The benchmark is void: " + what);
}

void add_contender(const std::string& row, const std::string& name, std::function<Contender()> make) {
  struct Progress {
    std::optional<Contender> contender;
    int runs = 0;
  };
  const auto time_once = [make = std::move(make),
                          progress = std::make_shared<Progress>()](benchmark::State& state) {
    if (!progress->contender) {
      const Contender& contender = progress->contender.emplace(make());
      for (int run = 0; run < warm_up_runs; ++run) {
        contender.before();
        contender.run();
        // Leaves time for a graph that is being built in the background.
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    }
    for ([[maybe_unused]] const auto once : state) {
      progress->contender->before();
      const auto start = std::chrono::steady_clock::now();
      progress->contender->run();
      state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      progress->contender->after();
    }
    if (++progress->runs == timed_runs) progress->contender.reset();
  };
  benchmark::RegisterBenchmark(full_name(row, name).c_str(), time_once)
      ->Iterations(1)
      ->Repetitions(timed_runs)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_target(const std::string& row, const std::string& ours, Bound bound, double factor,
                const std::string& baseline) {
  targets.push_back({row, ours, bound, factor, baseline});
}

bool run_and_report() {
  Medians reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);

  fmt::print("\n| work | how | against | target | measured | |\n|---|---|---|---|--:|---|\n");
  bool all_met = true;
  for (const Target& target : targets) {
    const auto ours = reporter.medians.find(full_name(target.row, target.ours));
    const auto baseline = reporter.medians.find(full_name(target.row, target.baseline));
    if (ours == reporter.medians.end() || baseline == reporter.medians.end()) continue;
    const bool faster = target.bound == Bound::times_faster_than;
    const double ratio = faster ? baseline->second / ours->second : ours->second / baseline->second;
    const bool met = faster ? ratio >= target.factor : ratio <= target.factor;
    fmt::print("| {} | {} | {} | {} {}x {} | {:.2f}x | {} |\n", target.row, target.ours, target.baseline,
               faster ? "at least" : "at most", target.factor, faster ? "the speed" : "the time", ratio,
               met ? "met" : "MISSED");
    all_met = all_met && met;
  }
  return all_met;
}
