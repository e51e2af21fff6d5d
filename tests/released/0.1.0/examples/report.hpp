#pragma once

#include <abreast/abreast.hpp>
#include <cstdlib>
#include <iostream>
#include <string_view>

/// Prints how the work ran, and returns the program's exit status. Each example is meant to batch, so one
/// that did not has failed, unless the environment turned batching off.
inline int report(std::string_view example, bool answers_are_right) {
  const abreast::Counters ran = abreast::counters();
  std::cout << example << " on " << abreast::device_info().id << ": "
            << (answers_are_right ? "right" : "WRONG") << " answers; " << ran.batched_launches
            << " launches in " << ran.batches << " batches, " << ran.launches << " alone, " << ran.replays
            << " graph replays\n";
  const bool may_not_batch =
      std::getenv("ABREAST_BATCH") != nullptr || std::getenv("ABREAST_SERIAL") != nullptr;
  return answers_are_right && (ran.batches != 0 || may_not_batch) ? EXIT_SUCCESS : EXIT_FAILURE;
}
