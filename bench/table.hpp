#pragma once

#include <functional>
#include <memory>
#include <string>

#include "workload.hpp"

/// One way to do some work. Only `run` is timed.
struct Contender {
  Run run;
  Run before = [] {};
  Run after = [] {};  // checks the answers and the path taken, and throws if they are wrong
};

/// Registers `row / name` with Google Benchmark. It is made when its turn comes, and warmed up first.
void add_contender(const std::string& row, const std::string& name, std::function<Contender()> make);

enum class Bound { times_faster_than, within_times_of };

/// A target that one contender's median has against another's.
void add_target(const std::string& row, const std::string& ours, Bound bound, double factor,
                const std::string& baseline);

/// Runs what is registered, and prints the tables. Returns whether every target was met.
bool run_and_report();

void require(bool holds, const std::string& what);

// Each adds its rows, or prints its own figures.
void add_comparisons();
void add_scaling();
bool report_memory();
void report_first_calls();
