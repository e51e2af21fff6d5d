#include "explain/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "explain/figures.hpp"
#include "explain/focus.hpp"
#include "explain/notes.hpp"
#include "explain/one_off.hpp"
#include "explain/sample.hpp"
#include "explain/verdict.hpp"

namespace abreast::detail::explain {
namespace {

constexpr std::size_t max_gpus_in_a_file = 256;

template <class Item>
void reorder(std::vector<Item>& items, const std::vector<std::size_t>& order) {
  std::vector<Item> moved;
  moved.reserve(items.size());
  for (const std::size_t number : order) moved.push_back(std::move(items[number]));
  items = std::move(moved);
}

template <class Key>
std::vector<std::size_t> order_by(std::size_t count, const Key& key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t number) { return std::pair(key(number), number); });
  return order;
}

}  // namespace

std::string label_of(std::int64_t device, std::optional<int> rank, bool is_cpu) {
  const std::string name = is_cpu ? "CPU device" : fmt::format("GPU {}", device);
  return rank ? fmt::format("rank {}, {}", *rank, name) : name;
}

void Analysis::note(std::string text) {
  if (!text.empty() && std::ranges::find(notes, text) == notes.end()) notes.push_back(std::move(text));
}

void Analysis::note(const Model& model, Note given) {
  given.topic.empty() ? note(std::move(given.text))
                      : static_cast<void>(device_notes_.emplace_back(label_of(model), std::move(given)));
}

void Analysis::add_device_notes() {
  constexpr std::size_t most_on_a_topic = 2;
  std::map<std::string_view, std::size_t> totals;
  std::map<std::string_view, std::size_t> shown;
  for (const auto& [label, each] : device_notes_) ++totals[each.topic];
  std::vector<std::string> texts;
  for (const auto& [label, each] : device_notes_) {
    const std::size_t place = ++shown[each.topic];
    if (place > most_on_a_topic) continue;
    texts.push_back(models.size() > 1 ? fmt::format("On {}: {}", label, each.text) : each.text);
    if (place == most_on_a_topic && totals[each.topic] > place)
      texts.back() +=
          fmt::format(" The like holds for {}.", counted(totals[each.topic] - place, "more device"));
  }
  notes.insert(notes.begin(), texts.begin(), texts.end());
}

void Analysis::skip_holes(Model& model) {
  const Interval whole = longest_whole_stretch(model, model.focus);
  note(
      "Profilers do not write events in the order of time, so a gap in this trace may be events that it "
      "lost.");
  if (whole.size() == model.focus.size()) return;
  note(model,
       {fmt::format("Launches are missing in places, so the findings are for the {} from {:.3f} ms on.",
                    time_text(model.span(whole)), model.ops[whole.first].start() / 1000),
        "holes"});
  model.focus_on(whole);
}

void Analysis::keep_the_steady_state(Model& model, const Steps& steps, const Places& places) {
  const Interval whole{end_of_profiler_start_up(model), model.focus.last};
  const Interval steady = steady_part(model, whole.first, steps);
  if (steady.size() == model.focus.size()) return;
  model.focus_on(steady);
  if (steady.first > whole.first) {
    note(model, {describe_start_up(model, places), "start-up"});
  } else if (steady.first != 0) {
    note(model, {fmt::format("The profiler was setting itself up at first, so the findings are for the time "
                             "from {:.3f} ms on.",
                             model.ops[steady.first].start() / 1000),
                 "start-up"});
  }
  if (steady.last < whole.last) {
    note(model,
         {fmt::format("The findings leave out the {} after the last step. To include that, give --from 0.",
                      counted(whole.last - steady.last, "operation")),
          "ending"});
  }
  std::ranges::move(one_off_costs_in(model, whole, places), std::back_inserter(one_off_costs));
}

void Analysis::diagnose_focus(Model& model, const Steps& steps, const Places& places,
                              const ExplainOptions& options) {
  const std::optional<Model> sample = model.keeps_edges ? std::nullopt : sample_of(model, steps);
  if (!model.keeps_edges && !sample) add_edges(model);
  const Gains gains(sample ? *sample : model);
  Diagnosis diagnosis = diagnose(model, places, gains, [&] { options.progress(1); });
  std::optional<Verdict> own = verdict_on(sample ? find_steps(*sample) : steps, places, gains, diagnosis);
  if (own && sample) {
    if (own->steps != 0) own->steps = steps.count_in_focus(model);
    note(model, {fmt::format("The gains are predicted from {} that went at the pace of the whole.",
                             counted(sample->ops.size(), "operation")),
                 "sample"});
  }
  if (own && (!verdict || own->step_us * verdict->possible_us > verdict->step_us * own->possible_us))
    verdict = std::move(own);
  for (auto& [finding, its_grounds] : diagnosis.findings) {
    findings.push_back(std::move(finding));
    grounds.push_back(std::move(its_grounds));
    grounds.back().model = models.size();
  }
  for (Note& each : diagnosis.notes) note(model, std::move(each));
  for (Note& each : notes_on(model, gains, diagnosis.lacks_places)) note(model, std::move(each));
}

bool Analysis::add(const trace::Trace& trace, const ExplainOptions& options) {
  std::map<std::int64_t, std::vector<Index>> by_device;
  for (Index number = 0; number < trace.operations.size(); ++number)
    by_device[trace.streams[trace.operations[number].stream].device].push_back(number);
  if (by_device.size() > max_gpus_in_a_file)
    throw TraceError(fmt::format(
        "{} has {} GPUs in one file, and the limit is {}. Give a folder with a file for each rank.", title,
        by_device.size(), max_gpus_in_a_file));

  const Places places(trace);
  const std::size_t before = models.size();
  for (auto& [device, operations] : by_device) {
    const bool keeps_edges = operations.size() < many_operations;
    Model model = build_model(trace, std::exchange(operations, {}),
                              {0, static_cast<Index>(trace.calls.size())}, keeps_edges);
    const Interval chosen = chosen_part(model, options);
    if (chosen.size() == 0) continue;
    devices.push_back(figures_of(model, chosen));

    model.focus_on(chosen);
    if (trace.is_cut_off) skip_holes(model);
    const Steps steps = find_steps(model);
    if (!options.from_ms && !options.to_ms && options.range.empty() && model.focus.size() == model.ops.size())
      keep_the_steady_state(model, steps, places);
    diagnose_focus(model, steps, places, options);
    model.edges = std::vector<Edge>();
    model.ties = std::vector<Tie>();
    models.push_back(std::move(model));
  }
  return models.size() != before;
}

void Analysis::finish() {
  add_device_notes();
  notes.insert(notes.begin(), warnings.begin(), warnings.end());
  const auto by_rank = order_by(models.size(), [&](std::size_t number) {
    return std::pair(devices[number].rank.value_or(-1), devices[number].id);
  });
  std::vector<std::size_t> new_numbers(by_rank.size());
  for (std::size_t place = 0; place < by_rank.size(); ++place) new_numbers[by_rank[place]] = place;
  for (Grounds& each : grounds) each.model = new_numbers[each.model];
  reorder(models, by_rank);
  reorder(devices, by_rank);

  const auto by_gain = order_by(findings.size(), [&](std::size_t number) {
    return std::tuple(std::max(grounds[number].rank, Cause::Rank::on_host),
                      -weight_of(findings[number], grounds[number]), grounds[number].model);
  });
  reorder(findings, by_gain);
  reorder(grounds, by_gain);
  std::ranges::stable_sort(one_off_costs, std::greater(), &OneOffCost::duration_us);
}

}  // namespace abreast::detail::explain
