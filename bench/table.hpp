#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "workload.hpp"

/// One way to do some work. Only `run` is timed.
struct Contender {
  Run run;
  Run before = [] {};
  Run after = [] {};  // checks the answers and the path taken, and throws if they are wrong
  std::function<bool()> is_warm = [] { return true; };  // by the path that its last run took
};

/// A row's contenders take turns, so that a drift in the host's speed reaches them all. One that is timed
/// `alone` is made, timed and dropped with no other alive.
enum class Company { with_its_row, alone };

/// It is made when its row's turn comes, and warmed up first.
void add_contender(const std::string& row, const std::string& name, std::function<Contender()> make,
                   Company company = Company::with_its_row);

enum class Bound { times_faster_than, within_times_of, within_microseconds };

/// A target that one contender's median has against another's, or by itself.
void add_target(const std::string& row, const std::string& ours, Bound bound, double factor,
                const std::string& baseline);

/// A ratio of times that was measured elsewhere, for the table of targets.
void add_measured_target(const std::string& row, const std::string& ours, double ratio, double at_most,
                         const std::string& baseline);

/// Runs the rows whose names contain `filter`, and prints their times.
void run_rows(std::string_view filter);

/// Returns whether every target was met.
bool report_targets();

void require(bool holds, const std::string& what);

// Each adds its rows, or prints its own figures.
void add_comparisons();
void add_scaling();
void add_tuning();
void add_copies();
void add_reservation_cost();
void report_latencies();
bool report_memory();
void report_plan_memory();
void report_first_calls();
