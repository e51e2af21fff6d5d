#include "abreast/explain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <ostream>
#include <set>

#include "explain/analysis.hpp"
#include "explain/focus.hpp"
#include "explain/notes.hpp"
#include "explain/reports.hpp"
#include "trace/read.hpp"
#include "trace/spool_reader.hpp"

namespace abreast {
namespace detail::explain {
namespace {

namespace fs = std::filesystem;

void check(const ExplainOptions& options) {
  for (const std::optional<double> time : {options.from_ms, options.to_ms}) {
    if (time && !(*time >= 0))
      throw ArgumentError(fmt::format("{} is not a time. Give milliseconds from the trace's start.", *time));
  }
  if (options.from_ms && options.to_ms && *options.from_ms >= *options.to_ms)
    throw ArgumentError(fmt::format("The part from {} to {} ms is empty. Give an end after the start.",
                                    *options.from_ms, *options.to_ms));
}

// Shorter names first, so that rank10 follows rank9.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::error_code ignored;
    if (entry.is_regular_file(ignored) && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  if (error)
    throw TraceError(fmt::format("{} cannot be listed: {}. Check the path.",
                                 trace::printable(folder.string()), error.message()));
  std::ranges::sort(files, {},
                    [](const fs::path& file) { return std::pair(file.native().size(), file.native()); });
  return files;
}

using Named = std::pair<std::string, trace::Trace>;

void number_ranks(std::vector<Named>& traces, Analysis& analysis) {
  std::set<int> ranks;
  bool all_stated = true;
  for (const auto& [name, trace] : traces) {
    all_stated = all_stated && trace.rank;
    if (trace.rank && !ranks.insert(*trace.rank).second)
      analysis.note(fmt::format("Several files are of rank {}, and each is explained alone.", *trace.rank));
  }
  if (traces.size() < 2 || all_stated) return;
  std::string list;
  for (int rank = 0; auto& [name, trace] : traces) {
    list += fmt::format("{}{} is {}", rank == 0 ? "" : ", ", rank, name);
    trace.rank = rank++;
  }
  analysis.note(fmt::format("The files do not all state their ranks, so they are numbered: {}.", list));
}

std::vector<Named> read_folder(const fs::path& folder, const trace::Progress& progress, Analysis& analysis) {
  constexpr std::size_t most_listed = 5;
  const std::vector<fs::path> files = files_in(folder);
  std::vector<Named> traces;
  // What `abreast profile` leaves if it is killed itself.
  if (!files.empty() && std::ranges::all_of(files, trace::is_spool)) {
    traces.emplace_back(analysis.title, trace::read_spools(files, progress).trace);
    return traces;
  }
  std::vector<std::string> refusals;
  for (double done = 0; const fs::path& file : files) {
    try {
      traces.emplace_back(trace::printable(file.filename().string()),
                          trace::read_trace(file, [&](double part) {
                            progress((done + part) / static_cast<double>(files.size()));
                          }));
    } catch (const TraceError& error) {
      refusals.emplace_back(error.what());
    }
    ++done;
  }
  const std::size_t unlisted = refusals.size() - std::min(refusals.size(), most_listed);
  refusals.resize(refusals.size() - unlisted);
  if (unlisted != 0) refusals.push_back(counted(unlisted, "more file") + ".");
  if (traces.empty()) {
    std::string message = analysis.title + " holds no trace. Give a folder with a trace file for each rank.";
    for (const std::string& refusal : refusals) message += "\n" + refusal;
    throw TraceError(message);
  }
  for (const std::string& refusal : refusals) analysis.note("Left out: " + refusal);
  number_ranks(traces, analysis);
  return traces;
}

std::shared_ptr<const Analysis> analyse(const fs::path& path, ExplainOptions options) {
  constexpr double reading_part = 0.9;
  check(options);
  auto analysis = std::make_shared<Analysis>();
  analysis->title = trace::printable(path.string());
  const auto report = options.progress ? options.progress : [](double) {};
  const trace::Progress reading = [&](double part) { report(reading_part * std::min(part, 1.0)); };
  options.progress = reading;

  std::error_code unreadable;
  const bool is_folder = fs::is_directory(path, unreadable);
  std::vector<Named> traces = is_folder ? read_folder(path, reading, *analysis) : std::vector<Named>();
  if (!is_folder) traces.emplace_back("", trace::read_trace(path, reading));

  const trace::Trace* with_gpu_work = nullptr;
  for (auto& [name, trace] : traces) {
    const std::string prefix = is_folder ? name + ": " : "";
    if (!trace.warning.empty())
      analysis->warnings.push_back((is_folder ? prefix : "The trace is damaged: ") + trace.warning);
    for (const std::string& note : trace.notes) analysis->note(prefix + note);
    if (trace.operations.empty()) {
      analysis->note(prefix + how_to_record_the_gpu(trace));
      continue;
    }
    if (!analysis->add(analysis->traces.emplace_back(std::move(trace)), options))
      analysis->note(prefix + "No GPU work is in the part that was chosen.");
    with_gpu_work = &analysis->traces.back();
  }
  if (analysis->models.empty() && with_gpu_work != nullptr)
    throw ArgumentError(why_nothing_was_chosen(*with_gpu_work, options));
  analysis->finish();
  report(1);
  return analysis;
}

}  // namespace

std::shared_ptr<const Analysis> analyse_recording(trace::Trace trace, const std::string& title,
                                                  const std::function<void(const trace::Trace&)>& meanwhile) {
  auto analysis = std::make_shared<Analysis>();
  analysis->title = trace::printable(title);
  for (const std::string& note : trace.notes) analysis->note(note);
  if (trace.operations.empty()) analysis->note(how_to_record_the_gpu(trace));
  const trace::Trace& kept = analysis->traces.emplace_back(std::move(trace));
  std::future<void> other =
      meanwhile ? std::async(std::launch::async, meanwhile, std::cref(kept)) : std::future<void>();
  analysis->add(kept, {.progress = [](double) {}});
  analysis->finish();
  if (other.valid()) other.get();
  return analysis;
}

}  // namespace detail::explain

const std::vector<DeviceFigures>& Report::devices() const { return analysis_->devices; }
const std::vector<Finding>& Report::findings() const { return analysis_->findings; }
const std::optional<Verdict>& Report::verdict() const { return analysis_->verdict; }
const std::vector<OneOffCost>& Report::one_off_costs() const { return analysis_->one_off_costs; }
const std::vector<std::string>& Report::notes() const { return analysis_->notes; }

std::string Report::text(const TextStyle& style) const {
  return detail::explain::text_report(*analysis_, style);
}
std::string Report::json() const { return detail::explain::json_report(*analysis_); }
std::string Report::html() const { return detail::explain::html_report(*analysis_); }

std::ostream& operator<<(std::ostream& out, const Report& report) { return out << report.text(); }

Report explain(const std::filesystem::path& path, const ExplainOptions& options) {
  return Report(detail::explain::analyse(path, options));
}

}  // namespace abreast
