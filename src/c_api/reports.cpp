#include <fmt/core.h>

#include <cmath>

#include "abreast/profile.hpp"
#include "c_api/caller.hpp"
#include "front/handles.hpp"

namespace abreast::detail::c {

// A Profile is for one thread at a time, and a handle for any.
struct SharedProfile {
  explicit SharedProfile(Core& core) : profile(Handles::runtime(core)) {}

  std::mutex turn;
  Profile profile;
};

namespace {

std::string description_of(abreast_handle handle, std::uint32_t format) {
  if (format > ABREAST_HTML)
    throw ArgumentError(fmt::format("{} is no format. Give one such as ABREAST_TEXT.", format));
  if (format == ABREAST_TEXT && kind_of(handle) == HandleKind::kernel) return Kernels::get(handle)->name();
  if (format == ABREAST_TEXT && kind_of(handle) == HandleKind::plan)
    return (std::ostringstream() << Plans::get(handle)->plan).str();
  const auto report = Reports::get(handle);
  if (format == ABREAST_JSON) return report->json();
  return format == ABREAST_HTML ? report->html() : report->text({.colour = format == ABREAST_COLOURED_TEXT});
}

}  // namespace
}  // namespace abreast::detail::c

using namespace abreast::detail::c;

abreast_status abreast_begin_profile(abreast_caller caller, abreast_profile* profile) {
  return enter(caller, [&](const Caller& self) {
    abreast_profile& out = required(profile, "profile");
    out = Profiles::add(std::make_shared<SharedProfile>(self.core()));
  });
}

abreast_status abreast_end_profile(abreast_caller caller, abreast_profile profile, const char* path,
                                   abreast_report* report) {
  return enter(caller, [&](const Caller&) {
    abreast_report& out = required(report, "report");
    const auto shared = Profiles::get(profile);
    const std::lock_guard turn(shared->turn);
    if (path != nullptr) shared->profile.save(path);
    out = Reports::add(std::make_shared<abreast::Report>(shared->profile.report()));
  });
}

abreast_status abreast_explain(abreast_caller caller, const char* path,
                               const abreast_explain_options* options, abreast_report* report) {
  return enter(caller, [&](const Caller&) {
    abreast_report& out = required(report, "report");
    const abreast_explain_options given =
        options != nullptr ? sized_input(options, "options") : abreast_explain_options{};
    abreast::ExplainOptions focus{.range = std::string(or_empty(given.range))};
    if (given.from_ms != nullptr) focus.from_ms = *given.from_ms;
    if (given.to_ms != nullptr) focus.to_ms = *given.to_ms;
    out = Reports::add(std::make_shared<abreast::Report>(abreast::explain(&required(path, "path"), focus)));
  });
}

abreast_status abreast_count_findings(abreast_caller caller, abreast_report report, size_t* count) {
  return enter(caller,
               [&](const Caller&) { required(count, "count") = Reports::get(report)->findings().size(); });
}

abreast_status abreast_get_finding(abreast_caller caller, abreast_report report, size_t number,
                                   abreast_finding* finding) {
  return enter(caller, [&](const Caller&) {
    const auto whole = Reports::get(report);
    if (number >= whole->findings().size()) {
      throw abreast::ArgumentError(
          fmt::format("There is no finding {}: the report has {}, which count from 0.", number,
                      whole->findings().size()));
    }
    const abreast::Finding& found = whole->findings()[number];
    write_sized(finding, "finding",
                {0, found.cause.c_str(), found.title.c_str(), found.summary.c_str(), found.fix.c_str(),
                 found.location ? found.location->c_str() : nullptr, found.speedup.value_or(NAN),
                 static_cast<int32_t>(found.device), found.assumes_independence});
  });
}

abreast_status abreast_describe(abreast_caller caller, abreast_handle handle, uint32_t format,
                                const char** text) {
  return enter(caller, [&](Caller& self) {
    const char*& out = required(text, "text");
    self.text = description_of(handle, format);
    out = self.text.c_str();
  });
}
