#include "front/repeating.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "front/loop_pace.hpp"
#include "front/numbers.hpp"
#include "front/plan_state.hpp"
#include "front/wording.hpp"

namespace abreast {
namespace detail {
namespace {

Flag flag_in(const View& array) {
  const auto [scalar, size] = array.element;
  if (array.size != 1 || scalar == Scalar::other || scalar > Scalar::float64 || size != size_of(scalar)) {
    throw ArgumentError(fmt::format(
        "until has {} elements of type {}. Give an array of one bool or real number, which the plan sets.",
        array.size, element_name(array.element)));
  }
  return flag_at(array.data, array.element);
}

bool is_true(const View& array, Flag flag) {
  std::uint64_t bits = 0;
  download(&bits, 1, array);
  return (bits & flag.mask) != 0;
}

}  // namespace

Flag flag_at(const void* address, Element element) {
  const unsigned bits =
      8 * std::min(element.size, 8U) - (element.scalar >= Scalar::float16 ? 1 : 0);  // -0.0 is false
  return {address, ~std::uint64_t{0} >> (64 - bits)};
}

Repeated repeat(const Plan& plan, const Repetition& how) {
  Repeated done;
  const Flag flag = how.until ? flag_in(*how.until) : Flag{};
  if (how.until && !this_thread_scope().can_get_results()) {
    throw StateError(
        "A run with until waits for its flag, which cannot be done in a recording or inside a task. Run it "
        "outside them.");
  }
  PlanState* const state = how.may_loop_on_device ? Handles::state(plan) : nullptr;
  const auto loop = [&](std::uint32_t turns) { return state->loop(turns, *how.until, flag); };
  for (LoopPace pace; done.runs < how.times;) {
    const Scope& scope = this_thread_scope();
    scope.will_block();
    if (Clock::now() >= scope.ask_at() && scope.language->interrupted()) throw Interrupted();
    const std::size_t at_once = std::min(how.times - done.runs, costs::most_unrolled_runs);
    const bool is_a_usual_count = at_once == how.times || at_once == costs::most_unrolled_runs;
    const bool may_unroll =
        !how.until && state != nullptr && at_once > 1 && is_a_usual_count && scope.recording == nullptr;
    if (const auto several = may_unroll ? state->unrolled(at_once) : nullptr) {
      done = {Handles::plan(several).run(), done.runs + at_once};
      continue;
    }
    const auto looped = how.until && state != nullptr && done.runs != 0
                            ? pace.run(how.times - done.runs, loop)
                            : std::nullopt;
    if (!looped) {
      done = {how.run(), done.runs + 1};
      if (how.until && is_true(*how.until, flag)) break;
      continue;
    }
    done.runs += looped->turns;
    if (looped->is_stopped) break;
  }
  if (how.until) done.last.wait();
  return done;
}

}  // namespace detail

Future<std::size_t> Plan::repeat_until(std::size_t times, const detail::Operand* until) const {
  detail::Repetition how{[this] { return run(); }, times};
  if (until != nullptr) how.until = detail::view_of(*until);
  const auto [last, runs] = detail::repeat(*this, how);
  return {last, std::make_shared<std::optional<std::size_t>>(runs)};
}

}  // namespace abreast
