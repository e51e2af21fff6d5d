#include "explain/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

namespace abreast::detail::explain {
namespace {

constexpr std::size_t most_evidence = 5;
constexpr double clearly_more = 1.2;

// Ranges that differ only in a last number are one place in the code.
std::string without_range_number(std::string place) {
  if (!place.ends_with('"')) return place;
  const std::size_t digits = place.find_last_not_of("0123456789", place.size() - 2) + 1;
  return digits == place.size() - 1 ? place : place.substr(0, digits) + "*\"";
}

std::string names_of(const std::vector<const Cause*>& causes) {
  std::string names;
  for (const Cause* cause : causes)
    names += fmt::format("{}{}", names.empty() ? "" : cause == causes.back() ? " and " : ", ", cause->name);
  return names;
}

class Diagnoser {
 public:
  Diagnoser(const Model& model, const Places& places, const Gains& gains)
      : model_(model), places_(places), gains_(gains) {
    if (!gains.span())
      result_.notes.push_back(
          {"The trace's times contradict each other, so no gain is predicted.", "contradiction"});
    for (const Op& op : model.focus_ops()) {
      if (op.recorded->is_migration) continue;
      least_known_ = std::min(least_known_, op.recorded->knowledge);
      has_several_streams_ = has_several_streams_ || op.stream() != model.focus_ops().front().stream();
    }
  }

  void try_cause(const Cause& cause) {
    Case found{model_, cause.find(model_)};
    if (found.instances.empty()) return;
    found.covered = time_covered_by(found);
    const bool takes_time = found.covered >= (least_gain - 1) * found.span();
    const std::optional<double> gain = cause.remove != nullptr ? gain_without({&cause}) : 1;
    if (rank_of(cause, found) <= Cause::Rank::on_host) {
      present_.push_back(&cause);
      if (takes_time || gain >= least_gain) {
        notable_.push_back(&cause);
        any_assumes_independence_ =
            any_assumes_independence_ || (!knows_data_for(cause) && cause.tell(found).assumes_independence);
      }
      best_gain_ = std::max(best_gain_, gain.value_or(1));
    }
    if (cause.remove == nullptr || (gain ? *gain >= least_gain : takes_time))
      return report(cause, std::move(found), gain);
    if (&cause == &host_sync && takes_time) waits_.emplace(std::move(found));
  }

  // A wait that another hides gains nothing alone, and takes no time until that one is gone.
  Diagnosis finish() && {
    const bool takes_hidden = best_gain_ < least_gain && !notable_.empty();
    if (!takes_hidden || !waits_ || !report_waits_with_what_they_hide())
      note_joint_gain(takes_hidden ? present_ : notable_, takes_hidden);
    return std::move(result_);
  }

 private:
  // Work that is waited for at once never gets to meet a fence, or to queue on its stream.
  bool report_waits_with_what_they_hide() {
    std::vector<const Cause*> all = present_;
    for (const Cause* hidden : {&default_stream, &event_wait, &same_stream}) {
      if (std::ranges::count(all, hidden) == 0) all.push_back(hidden);
    }
    const std::optional<double> gain = gain_without(all);
    if (!gain || *gain < clearly_more) return false;
    std::vector<const Cause*> causes = all;
    const auto is_a_guess = [&](const Cause* cause) {
      return cause == &same_stream && !knows_data_for(*cause);
    };
    double needed = *gain;
    for (const Cause* cause : all | std::views::reverse) {
      if (cause == &host_sync) continue;
      std::vector<const Cause*> fewer = causes;
      std::erase(fewer, cause);
      const std::optional<double> left = gain_without(fewer);
      if (left >= (is_a_guess(cause) ? clearly_more : needed / least_gain))
        causes = fewer, needed = left.value_or(1);
    }
    if (std::ranges::any_of(causes, is_a_guess)) return note_joint_gain(causes, true);
    std::erase(causes, &host_sync);
    report(host_sync, *std::move(waits_), needed,
           fmt::format(" The gain also needs the fix for {}, which the waits hide.", names_of(causes)));
    return true;
  }

  // On one stream, only a fix that separates its operations needs to know all that they share.
  bool knows_data_for(const Cause& cause) const {
    const bool separates = has_several_streams_ || &cause == &same_stream;
    return least_known_ >= (separates ? Operation::Knowledge::arguments : Operation::Knowledge::partial);
  }

  bool is_known(const Case& found, Operation::Knowledge least) const {
    return std::ranges::all_of(found.instances, [&](const Instance& each) {
      return each.op != none && model_.ops[each.op].recorded->knowledge >= least;
    });
  }

  // A kernel with no array stands for other work, or only takes time, so its place may well be meant.
  Cause::Rank rank_of(const Cause& cause, const Case& found) const {
    const auto has_memory = [&](const Instance& each) {
      return !model_.ops[each.op].recorded->is_given_no_memory;
    };
    const bool is_no_guess = cause.rank == Cause::Rank::after_other_gains &&
                             is_known(found, Operation::Knowledge::partial) &&
                             std::ranges::any_of(found.instances, has_memory);
    return is_no_guess ? Cause::Rank::on_gpu : cause.rank;
  }

  bool note_joint_gain(const std::vector<const Cause*>& causes, bool takes_hidden) {
    const std::optional<double> gain = causes.size() > 1 ? gain_without(causes) : std::nullopt;
    if (gain < clearly_more * best_gain_) return false;
    result_.notes.push_back(
        {fmt::format(
             "Causes hide one another. Fixing {} together gains up to {:.1f}x{}.", names_of(causes), *gain,
             (takes_hidden && least_known_ < Operation::Knowledge::arguments) || any_assumes_independence_
                 ? ", if independent"
                 : ""),
         "together"});
    return true;
  }

  std::optional<double> gain_without(const std::vector<const Cause*>& causes) const {
    return gains_.of([&](Scenario& scenario) {
      for (const Cause* cause : causes) cause->remove(gains_.model(), scenario);
    });
  }

  void report(const Cause& cause, Case found, std::optional<double> gain, std::string_view more_to_fix = {}) {
    std::ranges::partial_sort(
        found.instances,
        found.instances.begin() + std::min<std::ptrdiff_t>(most_evidence, std::ssize(found.instances)), {},
        [](const Instance& each) { return std::tuple(-each.duration, each.start, each.op); });
    Telling telling = cause.tell(found);
    telling.fix += more_to_fix;
    Finding finding;
    finding.cause = cause.name;
    finding.device = model_.device;
    finding.rank = model_.rank();
    if (gain) finding.speedup = rounded(*gain);
    const bool knows_its_data = knows_data_for(cause) || (cause.rank != Cause::Rank::on_host &&
                                                          is_known(found, Operation::Knowledge::arguments));
    finding.assumes_independence = telling.assumes_independence && !knows_its_data;
    finding.title = std::move(telling.title);
    const Whereabouts where = locate(found, places_);
    finding.location = where.location;
    finding.summary = fmt::format("{}.{}", telling.summary, where.sentence);
    finding.fix = fmt::format("{} With abreast: {}", telling.fix, telling.with_abreast);
    for (std::size_t each = 0; each < std::min(most_evidence, found.instances.size()); ++each) {
      const Instance& instance = found.instances[each];
      finding.evidence.push_back({found.name_of(instance), instance.start, instance.duration});
    }
    result_.lacks_places = result_.lacks_places || !finding.location;
    result_.notes.push_back({std::move(telling.assumption)});
    result_.findings.emplace_back(
        std::move(finding), Grounds{0, rank_of(cause, found), telling.fix.size(), telling.cheapens_launches,
                                    std::move(found.instances)});
  }

  const Model& model_;
  const Places& places_;
  const Gains& gains_;
  Operation::Knowledge least_known_ = Operation::Knowledge::effects;
  bool has_several_streams_ = false;
  std::vector<const Cause*> present_;
  std::vector<const Cause*> notable_;
  std::optional<Case> waits_;  // where they take time, but gain nothing alone
  bool any_assumes_independence_ = false;
  double best_gain_ = 1;
  Diagnosis result_;
};

}  // namespace

// The instances are laid end to end and sampled evenly, since one gap may span many places, and a trace may
// have millions.
Whereabouts locate(const Case& found, const Places& places) {
  struct Place {
    std::string name;
    double samples = 0;
  };
  constexpr double samples = 4000;
  constexpr Us least_weight = 0.001;
  const Us step = (found.total() + least_weight * static_cast<Us>(found.instances.size())) / samples;
  std::map<std::string, Place> grouped;
  double placed = 0;
  Us offset = step / 2;
  for (const Instance& instance : found.instances) {
    while (offset < instance.duration + least_weight) {
      const std::string name = place_of(found.model, places, instance, std::exchange(offset, offset + step));
      if (name.empty()) continue;
      ++placed;
      auto& [group, place] = *grouped.try_emplace(without_range_number(name), Place{name}).first;
      place = {place.name == name ? name : group, place.samples + 1};
    }
    offset -= instance.duration + least_weight;
  }
  if (placed < samples / 10) return {};
  const Place& most =
      std::ranges::max_element(grouped, {}, [](const auto& entry) { return entry.second.samples; })->second;
  return {most.name,
          fmt::format(" Where: {}{}.", most.name,
                      most.samples >= 0.9 * samples ? ""
                                                    : fmt::format(" ({} of it, the most of any place)",
                                                                  percent(most.samples, samples)))};
}

std::string place_of(const Model& model, const Places& places, const Instance& instance, Us offset) {
  if (instance.call == none) return "";
  const HostCall& call = model.calls[instance.call];
  if (instance.subject != Instance::Subject::gap || call.previous == none) return places.of(model, call);
  std::string during = places.at(model.thread_of(call), instance.start + offset);
  const std::string_view site = model.trace->names[model.trace->calls[call.recorded].site];
  if (!during.empty()) return site.empty() ? during : fmt::format("before {}, {}", site, during);
  const std::string next = places.of(model, call);
  return next.empty() ? next : "before " + next;
}

Diagnosis diagnose(const Model& model, const Places& places, const Gains& gains,
                   const std::function<void()>& between) {
  Diagnoser diagnoser(model, places, gains);
  for (const Cause* cause : all_causes) {
    between();
    diagnoser.try_cause(*cause);
  }
  return std::move(diagnoser).finish();
}

}  // namespace abreast::detail::explain
