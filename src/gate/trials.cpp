#include "gate/trials.hpp"

#include <algorithm>
#include <utility>

namespace abreast::detail::gate {

// Where the program soon waits for what it has queued, the driver's time has only moved to another thread.
// A graph is never slower than its launches, and a trial in which some were built has not seen their gain.
std::uint64_t Trials::judge_after_a_wait() {
  const std::uint64_t calls = tally_.issued_calls - before_.calls;
  if (++waits_ < costs::waits_in_a_trial && calls < costs::calls_in_a_trial) return 0;
  waits_ = 0;
  const Reading now{tally_.issued_calls, tally_.graphed_launches, tally_.graphs, tally_.driver_ns,
                    tally_.waited_ns};
  const Reading last = std::exchange(before_, now);
  const bool has_gained = 4 * (now.graphed - last.graphed) > calls ||
                          static_cast<double>(now.waited_ns - last.waited_ns) <=
                              costs::most_time_waited * static_cast<double>(now.driver_ns - last.driver_ns);
  if (has_gained) trials_aside_ = costs::first_trials_aside;
  return has_gained || now.graphs != last.graphs ? 0 : pause(std::min(calls, costs::calls_in_a_trial));
}

std::uint64_t Trials::pause(std::uint64_t calls_tried) {
  return calls_tried * std::exchange(trials_aside_, std::min(costs::growth_of_a_pause * trials_aside_,
                                                             costs::most_trials_aside));
}

}  // namespace abreast::detail::gate
