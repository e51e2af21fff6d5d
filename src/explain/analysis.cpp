#include "explain/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "explain/figures.hpp"
#include "explain/focus.hpp"
#include "explain/notes.hpp"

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

std::string label_of(const Model& model) {
  const std::string name = model.is_cpu() ? "CPU device" : fmt::format("GPU {}", model.device);
  return model.rank() ? fmt::format("rank {}, {}", *model.rank(), name) : name;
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

void Analysis::skip_start_up(Model& model, const Places& places) {
  const Index after_profiler = end_of_profiler_start_up(model);
  const Index steady = end_of_start_up(model, after_profiler);
  if (steady == 0) return;
  note(model, {steady > after_profiler ? describe_start_up(model, places, steady)
                                       : fmt::format("The profiler was setting itself up at first, so the "
                                                     "findings are for the time from {:.3f} ms on.",
                                                     model.ops[steady].start() / 1000),
               "start-up"});
  model.focus_on({steady, model.focus.last});
}

bool Analysis::add(trace::Trace given, const ExplainOptions& options) {
  const trace::Trace& trace = traces.emplace_back(std::move(given));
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
    Model model = build_model(trace, device, std::exchange(operations, {}));
    const Interval chosen = chosen_part(model, options);
    if (chosen.size() == 0) continue;
    devices.push_back(figures_of(model, chosen));

    model.focus_on(chosen);
    if (trace.is_cut_off) skip_holes(model);
    if (!options.from_ms && !options.to_ms && options.range.empty() && model.focus.size() == model.ops.size())
      skip_start_up(model, places);
    Diagnosis diagnosis = diagnose(model, places, [&] { options.progress(1); });
    for (auto& [finding, its_grounds] : diagnosis.findings) {
      findings.push_back(std::move(finding));
      grounds.push_back(std::move(its_grounds));
      grounds.back().model = models.size();
    }
    for (Note& each : diagnosis.notes) note(model, std::move(each));
    for (Note& each : notes_on(model, diagnosis.lacks_places)) note(model, std::move(each));
    model.edges = std::vector<Edge>();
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
    constexpr double head_start_on_gpu = 1.05;
    const Cause::Rank rank = grounds[number].rank;
    const double gain =
        findings[number].speedup.value_or(1) * (rank == Cause::Rank::on_gpu ? head_start_on_gpu : 1);
    return std::tuple(std::max(rank, Cause::Rank::on_host), -gain, grounds[number].model);
  });
  reorder(findings, by_gain);
  reorder(grounds, by_gain);
}

}  // namespace abreast::detail::explain
