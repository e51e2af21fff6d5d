#include <fmt/core.h>

#include <random>

#include "c_api/caller.hpp"
#include "c_api/operands.hpp"
#include "c_api/waits.hpp"
#include "front/repeating.hpp"

using namespace abreast::detail;
using namespace abreast::detail::c;

namespace {

OpenScope::Kind kind_of_scope(uint32_t scope) {
  if (scope == ABREAST_CONCURRENT) return OpenScope::Kind::concurrent;
  if (scope == ABREAST_URGENT) return OpenScope::Kind::urgent;
  if (scope == ABREAST_RECORD) return OpenScope::Kind::record;
  if (scope == ABREAST_RECORD_TUNED) return OpenScope::Kind::record_tuned;
  throw abreast::ArgumentError(
      fmt::format("{} is no kind of scope. Give one such as ABREAST_CONCURRENT.", scope));
}

// With no seeds, it draws them.
abreast::Task run(SeededPlan& seeded, const uint32_t* seeds) {
  if (seeded.seeds.empty()) return seeded.plan.run();
  thread_local std::mt19937 random(std::random_device{}());
  const std::lock_guard lock(seeded.seeding);
  for (const auto& seed : seeded.seeds)
    set_param(*seed, operand_of(seeds != nullptr ? *seeds++ : static_cast<uint32_t>(random())));
  return seeded.plan.run();
}

}  // namespace

abreast_status abreast_begin(abreast_caller caller, uint32_t scope) {
  return enter(caller, [&](Caller& self) {
    self.open.emplace_back(kind_of_scope(scope));
    self.apply_scopes();
  });
}

abreast_status abreast_end(abreast_caller caller, abreast_plan* plan) {
  return enter(caller, [&](Caller& self) {
    if (self.open.empty())
      throw abreast::StateError("No scope is open. Give each abreast_end an abreast_begin.");
    OpenScope ended = std::move(self.open.back());
    self.open.pop_back();
    self.apply_scopes();
    ended.end();
    if (plan == nullptr) return;
    if (!ended.recording)
      throw abreast::StateError("The scope that ended was not a recording, so it has no plan. Pass null.");
    *plan = Plans::add(std::make_shared<SeededPlan>(ended));
  });
}

abreast_status abreast_run(abreast_caller caller, abreast_plan plan, abreast_task* task) {
  return enter(caller, [&](const Caller&) { write_task(task, run(*Plans::get(plan), nullptr)); });
}

abreast_status abreast_repeat(abreast_caller caller, abreast_plan plan, size_t times,
                              const abreast_operand* until, size_t* runs, abreast_task* task) {
  return enter(caller, [&](const Caller& self) {
    const auto seeded = Plans::get(plan);
    Repetition how{[&] { return run(*seeded, nullptr); }, times, std::nullopt, seeded->seeds.empty()};
    if (until != nullptr) how.until = device_elements_of(self, nullptr, *until, "until", {});
    const Repeated done = repeat(seeded->plan, how);
    if (runs != nullptr) *runs = done.runs;
    write_task(task, done.last);
  });
}

abreast_status abreast_count_seeds(abreast_caller caller, abreast_plan plan, size_t* count) {
  return enter(caller, [&](const Caller&) { required(count, "count") = Plans::get(plan)->seeds.size(); });
}

abreast_status abreast_run_with_seeds(abreast_caller caller, abreast_plan plan, const uint32_t* seeds,
                                      size_t count, abreast_task* task) {
  return enter(caller, [&](const Caller& self) {
    if (seeds == nullptr && count != 0) throw_null("seeds");
    const auto seeded = Plans::get(plan);
    if (self.scope.recording != nullptr) {
      throw abreast::StateError(
          "Seeds cannot be recorded. Record the run with abreast_run, and give the seeds to the outer plan.");
    }
    if (count != seeded->seeds.size()) {
      throw abreast::ArgumentError(
          fmt::format("This plan takes {} seeds, and was given {}. Ask abreast_count_seeds.",
                      seeded->seeds.size(), count));
    }
    write_task(task, run(*seeded, seeds));
  });
}

abreast_status abreast_reserve(abreast_caller caller, int64_t sms, abreast_reservation* reservation,
                               uint32_t* kept) {
  return enter(caller, [&](const Caller& self) {
    abreast_reservation& out = required(reservation, "reservation");
    const auto made = std::make_shared<abreast::Reservation>(Handles::runtime(self.core()).reserve(sms));
    out = Reservations::add(made);
    if (kept != nullptr) *kept = made->sms();
  });
}

abreast_status abreast_flush(abreast_caller caller) {
  return enter(caller, [](const Caller&) { abreast::flush(); });
}
