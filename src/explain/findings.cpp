#include "explain/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace abreast::detail::explain {
namespace {

constexpr double least_gain = 1.05;
constexpr double tolerated_replay_error = 0.03;
constexpr std::size_t most_evidence = 5;

// Ranges that differ only in a last number are one place in the code.
std::string without_range_number(std::string place) {
  if (!place.ends_with('"')) return place;
  const std::size_t digits = place.find_last_not_of("0123456789", place.size() - 2) + 1;
  return digits == place.size() - 1 ? place : place.substr(0, digits) + "*\"";
}

// Adds the place with the most time to a finding, and ends its summary. The instances are laid end to end and
// sampled evenly, since one gap may span many places, and a trace may have millions.
void locate(const Case& found, const Places& places, Finding& finding) {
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
  finding.summary += '.';
  if (placed < samples / 10) return;
  const Place& most =
      std::ranges::max_element(grouped, {}, [](const auto& entry) { return entry.second.samples; })->second;
  finding.location = most.name;
  finding.summary +=
      fmt::format(" Where: {}{}.", most.name,
                  most.samples >= 0.9 * samples
                      ? ""
                      : fmt::format(" ({} of it, the most of any place)", percent(most.samples, samples)));
}

class Diagnoser {
 public:
  Diagnoser(const Model& model, const Places& places) : model_(model), places_(places), replay_(model) {
    const Us recorded = model.span(model.focus);
    const std::optional<Us> replayed = replay_.span(Scenario(model));
    if (replayed && std::abs(*replayed - recorded) <= tolerated_replay_error * recorded) {
      baseline_ = replayed;
    } else {
      result_.notes.push_back(
          {"The trace's times contradict each other, so no gain is predicted.", "contradiction"});
    }
  }

  void try_cause(const Cause& cause) {
    Case found{model_, cause.find(model_)};
    if (found.instances.empty()) return;
    std::ranges::sort(found.instances, {},
                      [](const Instance& each) { return std::tuple(-each.duration, each.start, each.op); });
    const bool takes_time = found.covered() >= (least_gain - 1) * found.span();
    const std::optional<double> gain = cause.remove != nullptr ? gain_without({&cause}) : 1;
    if (cause.rank <= Cause::Rank::on_host) {
      present_.push_back(&cause);
      if (takes_time || gain >= least_gain) {
        notable_.push_back(&cause);
        any_assumes_independence_ = any_assumes_independence_ || cause.tell(found).assumes_independence;
      }
      best_gain_ = std::max(best_gain_, gain.value_or(1));
    }
    if (cause.remove == nullptr || (gain ? *gain >= least_gain : takes_time))
      report(cause, std::move(found), gain);
  }

  // A wait that another hides gains nothing alone, and takes no time until that one is gone.
  Diagnosis finish() && {
    const bool takes_hidden = best_gain_ < least_gain && !notable_.empty();
    const bool has_noted = note_joint_gain(takes_hidden ? present_ : notable_, takes_hidden);
    // Kernels that are each waited for never get to queue on their stream.
    if (!has_noted && result_.findings.empty() && std::ranges::count(notable_, &host_sync) != 0)
      note_joint_gain({&host_sync, &same_stream}, true);
    return std::move(result_);
  }

 private:
  bool note_joint_gain(const std::vector<const Cause*>& causes, bool takes_hidden) {
    constexpr double clearly_more = 1.2;
    const std::optional<double> gain = causes.size() > 1 ? gain_without(causes) : std::nullopt;
    if (gain < clearly_more * best_gain_) return false;
    std::string names;
    for (const Cause* cause : causes)
      names += fmt::format("{}{}", names.empty() ? "" : cause == causes.back() ? " and " : ", ", cause->name);
    result_.notes.push_back(
        {fmt::format("Causes hide one another. Fixing {} together gains up to {:.1f}x{}.", names, *gain,
                     takes_hidden || any_assumes_independence_ ? ", if independent" : ""),
         "together"});
    return true;
  }

  std::optional<double> gain_without(const std::vector<const Cause*>& causes) const {
    if (!baseline_) return std::nullopt;
    Scenario scenario(model_);
    for (const Cause* cause : causes) cause->remove(model_, scenario);
    const std::optional<Us> span = replay_.span(scenario);
    if (!span) return std::nullopt;
    return *span > 0 ? *baseline_ / *span : 1;
  }

  void report(const Cause& cause, Case found, std::optional<double> gain) {
    Telling telling = cause.tell(found);
    Finding finding;
    finding.cause = cause.name;
    finding.device = model_.device;
    finding.rank = model_.rank();
    if (gain) finding.speedup = std::round(*gain * 100) / 100;
    const bool knows_its_data =
        cause.rank != Cause::Rank::on_host && std::ranges::all_of(found.instances, [&](const Instance& each) {
          return each.op != none && model_.ops[each.op].recorded->is_task;
        });
    finding.assumes_independence = telling.assumes_independence && !knows_its_data;
    finding.title = std::move(telling.title);
    finding.summary = std::move(telling.summary);
    finding.fix = fmt::format("{} With abreast: {}", telling.fix, telling.with_abreast);
    locate(found, places_, finding);
    for (std::size_t each = 0; each < std::min(most_evidence, found.instances.size()); ++each) {
      const Instance& instance = found.instances[each];
      finding.evidence.push_back({found.name_of(instance), instance.start, instance.duration});
    }
    result_.lacks_places = result_.lacks_places || !finding.location;
    result_.notes.push_back({std::move(telling.assumption)});
    result_.findings.emplace_back(std::move(finding),
                                  Grounds{0, cause.rank, telling.fix.size(), std::move(found.instances)});
  }

  const Model& model_;
  const Places& places_;
  Replay replay_;
  std::optional<Us> baseline_;
  std::vector<const Cause*> present_;
  std::vector<const Cause*> notable_;
  bool any_assumes_independence_ = false;
  double best_gain_ = 1;
  Diagnosis result_;
};

}  // namespace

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

Diagnosis diagnose(const Model& model, const Places& places, const std::function<void()>& between) {
  Diagnoser diagnoser(model, places);
  for (const Cause* cause : all_causes) {
    between();
    diagnoser.try_cause(*cause);
  }
  return std::move(diagnoser).finish();
}

}  // namespace abreast::detail::explain
