#include <fmt/core.h>

#include "abreast/scope.hpp"
#include "api/handles.hpp"
#include "c_api/caller.hpp"
#include "c_api/seeded_plan.hpp"
#include "c_api/waits.hpp"

using namespace abreast::detail;
using namespace abreast::detail::c;

abreast_status abreast_begin(abreast_caller caller, uint32_t scope) {
  return enter(caller, [&](Caller& self) {
    Caller::Open opened{self.scope};
    Scope inner = self.scope;
    if (scope == ABREAST_CONCURRENT) {
      opened.hold = std::make_unique<Hold>(inner.hold);
      inner.hold = opened.hold.get();
    } else if (scope == ABREAST_URGENT) {
      inner.urgent = true;
    } else if (scope == ABREAST_RECORD || scope == ABREAST_RECORD_TUNED) {
      if (inner.recording != nullptr) throw_nested_recording();
      opened.recording = std::make_unique<Recording>();
      opened.tunes = scope == ABREAST_RECORD_TUNED;
      inner.recording = opened.recording.get();
    } else {
      throw abreast::ArgumentError(
          fmt::format("{} is no kind of scope. Give one such as ABREAST_CONCURRENT.", scope));
    }
    self.open.push_back(std::move(opened));
    self.scope = inner;
  });
}

abreast_status abreast_end(abreast_caller caller, abreast_plan* plan) {
  return enter(caller, [&](Caller& self) {
    if (self.open.empty())
      throw abreast::StateError("No scope is open. Give each abreast_end an abreast_begin.");
    const Caller::Open ended = self.end_innermost();
    this_thread_scope() = self.scope;
    if (plan == nullptr) return;
    if (!ended.recording)
      throw abreast::StateError("The scope that ended was not a recording, so it has no plan. Pass null.");
    *plan = Plans::add(std::make_shared<SeededPlan>(std::move(*ended.recording), ended.tunes));
  });
}

abreast_status abreast_run(abreast_caller caller, abreast_plan plan, abreast_task* task) {
  return enter(caller, [&](const Caller& self) { write_task(task, Plans::get(plan)->run(self.scope)); });
}

abreast_status abreast_count_seeds(abreast_caller caller, abreast_plan plan, size_t* count) {
  return enter(caller, [&](const Caller&) { required(count, "count") = Plans::get(plan)->seed_count(); });
}

abreast_status abreast_run_with_seeds(abreast_caller caller, abreast_plan plan, const uint32_t* seeds,
                                      size_t count, abreast_task* task) {
  return enter(caller, [&](const Caller& self) {
    if (seeds == nullptr && count != 0) throw_null("seeds");
    write_task(task, Plans::get(plan)->run(self.scope, {seeds, count}));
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
