#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "explain/reports.hpp"

namespace abreast::detail::explain {
namespace {

constexpr std::size_t most_timelines = 2;
constexpr std::size_t most_streams = 8;
constexpr std::size_t most_others = 8;

std::size_t width_of(std::string_view text) { return utf8::utf8to32(utf8::replace_invalid(text)).size(); }

std::string faster(double gain, bool assumes_independence) {
  return fmt::format("{:.{}f}x faster{}", gain, gain < 2 ? 2 : 1,
                     assumes_independence ? ", if independent" : "");
}

// How much of each column's time a row was busy.
class Strip {
 public:
  Strip(Us start, Us span, std::size_t columns)
      : start_(start), step_(std::max(span, 1e-3) / static_cast<double>(columns)), cells_(columns) {}

  void add(Us from, Us to) {
    const double first = (from - start_) / step_;
    const double last = std::max((to - start_) / step_, first + 1e-6);
    for (auto cell = std::min(static_cast<std::size_t>(first), cells_.size() - 1);
         cell < cells_.size() && static_cast<double>(cell) < last; ++cell)
      cells_[cell] += std::max(
          1e-6, std::min(last, static_cast<double>(cell + 1)) - std::max(first, static_cast<double>(cell)));
  }

  std::string text() const {
    constexpr std::array<std::string_view, 5> shades{"·", "░", "▒", "▓", "█"};
    std::string text;
    for (const double busy : cells_)
      text += shades[busy == 0 ? 0 : busy < 0.3 ? 1 : busy < 0.6 ? 2 : busy < 0.9 ? 3 : 4];
    return text;
  }

 private:
  Us start_;
  Us step_;
  std::vector<double> cells_;
};

class TextReport {
 public:
  TextReport(const Analysis& analysis, const TextStyle& style)
      : analysis_(analysis),
        colour_(style.colour),
        columns_(std::clamp<std::size_t>(style.columns, 50, 120)) {}

  std::string write() && {
    const auto notes = std::span(analysis_.notes).subspan(analysis_.warnings.size());
    for (const std::string& warning : analysis_.warnings) paragraph("! ", "  ", warning);
    if (analysis_.verdict) write_verdict(*analysis_.verdict);
    for (std::size_t number = 0; number < analysis_.models.size(); ++number) write_device(number);
    write_findings();
    write_one_off_costs();
    if (!notes.empty() && !out_.empty()) out_ += "\n" + styled("1", "Notes") + "\n";
    for (const std::string& note : notes) paragraph("- ", "  ", note);
    return std::move(out_);
  }

 private:
  std::string styled(std::string_view code, std::string_view text) const {
    return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
  }

  void paragraph(std::string_view first, std::string_view indent, std::string_view text) {
    out_ += first;
    std::size_t column = width_of(first);
    for (bool at_start = true; !text.empty(); at_start = false) {
      const std::string_view word = text.substr(0, text.find_first_of(" \n"));
      text.remove_prefix(std::min(text.size(), word.size() + 1));
      const bool wraps = !at_start && column + 1 + width_of(word) > columns_;
      out_ += wraps ? fmt::format("\n{}", indent) : at_start ? "" : " ";
      column = (wraps ? width_of(indent) : column + (at_start ? 0 : 1)) + width_of(word);
      out_ += word;
    }
    out_ += '\n';
  }

  void write_verdict(const Verdict& verdict) {
    out_ += styled("1", "Verdict") + '\n';
    paragraph("  ", "  ", verdict_text(analysis_, verdict));
    paragraph("  ", "  ", verdict.advice);
    out_ += '\n';
  }

  void write_one_off_costs() {
    const std::span costs(analysis_.one_off_costs);
    if (!costs.empty()) out_ += "\n" + styled("1", "One-off costs") + "\n";
    for (const OneOffCost& cost : costs.first(std::min(costs.size(), most_others)))
      paragraph("- ", "  ", one_off_text(analysis_, cost));
  }

  void write_device(std::size_t number) {
    const Model& model = analysis_.models[number];
    const std::string label = label_of(model);
    const std::string heading = model.gpu.name.empty() || model.is_cpu()
                                    ? label
                                    : fmt::format("{} ({})", clipped(model.gpu.name, 60), label);
    if (number != 0 && number <= most_timelines) out_ += '\n';
    out_ += styled("1", heading) + '\n';
    paragraph("  ", "  ", figures_text(analysis_.devices[number]));
    if (number < most_timelines) write_timeline(model);
  }

  void write_timeline(const Model& model) {
    std::map<Index, Us> busy;
    for (Index op = model.focus.first; op < model.focus.last; ++op)
      busy[model.ops[op].stream()] += model.ops[op].duration();
    std::vector<Index> shown;
    shown.reserve(busy.size());
    for (const auto& [stream, time] : busy) shown.push_back(stream);
    std::ranges::sort(shown, {}, [&](Index stream) { return std::pair(-busy[stream], stream); });
    shown.resize(shown.size() > most_streams ? most_streams - 1 : shown.size());
    std::ranges::sort(shown);

    std::vector<std::string> names;
    names.reserve(shown.size() + 1);
    for (const Index stream : shown) names.push_back(stream_label(model, stream));
    if (shown.size() < busy.size()) names.push_back(fmt::format("{} more", busy.size() - shown.size()));
    const std::size_t margin = std::min(columns_ / 2, std::ranges::max(names, {}, &std::string::size).size());
    const std::size_t cells = columns_ - margin - 3;
    const Us start = model.ops[model.focus.first].start();
    const Us span = model.focus_span;
    std::vector<Strip> strips(names.size(), Strip(start, span, cells));
    for (Index number = model.focus.first; number < model.focus.last; ++number) {
      const Op& op = model.ops[number];
      strips[static_cast<std::size_t>(std::ranges::find(shown, op.stream()) - shown.begin())].add(op.start(),
                                                                                                  op.end());
    }
    for (std::size_t row = 0; row < names.size(); ++row)
      out_ += fmt::format("  {:<{}} {}\n", names[row], margin, styled("36", strips[row].text()));
    const int decimals =
        std::clamp(2 - static_cast<int>(std::floor(std::log10(std::max(span, 1.0) / 1000))), 0, 3);
    const std::string from = fmt::format("{:.{}f} ms", start / 1000, decimals);
    const std::string to = fmt::format("{:.{}f} ms", (start + span) / 1000, decimals);
    out_ += styled("2", fmt::format("  {:<{}} {}{:>{}}", "", margin, from, to,
                                    cells - std::min(cells, from.size()))) +
            '\n';
  }

  // A cause that several devices have is told once, for the one that gains most.
  void write_findings() {
    if (analysis_.findings.empty() && !analysis_.models.empty()) out_ += fmt::format("\n{}\n", nothing_found);
    std::set<std::string_view> told;
    for (std::size_t number = 0; number < analysis_.findings.size(); ++number) {
      const Finding& finding = analysis_.findings[number];
      if (!told.insert(finding.cause).second) continue;
      const std::string heading = fmt::format("{}. {} ({})", told.size(), finding.title, finding.cause);
      const std::string gain = gain_text(finding);
      const bool fits = heading.size() + 2 + gain.size() <= columns_;
      out_ += fmt::format("\n{}{}{}\n", styled("1", heading),
                          fits ? std::string(columns_ - heading.size() - gain.size(), ' ') : "\n   ",
                          styled(finding.speedup > 1 ? "1;32" : "33", gain));
      const Grounds& grounds = analysis_.grounds[number];
      paragraph("   ", "   ",
                analysis_.models.size() > 1
                    ? fmt::format("On {}: {}", label_of(analysis_.models[grounds.model]), finding.summary)
                    : finding.summary);
      write_others(number);
      paragraph("   ", "   ", "Fix: " + finding.fix.substr(0, grounds.plain_fix_size));
      paragraph("   ", "   ", std::string_view(finding.fix).substr(grounds.plain_fix_size + 1));
    }
  }

  void write_others(std::size_t first) {
    std::vector<std::string> others;
    for (std::size_t number = first + 1; number < analysis_.findings.size(); ++number) {
      const Finding& other = analysis_.findings[number];
      if (other.cause != analysis_.findings[first].cause) continue;
      others.push_back(label_of(analysis_.models[analysis_.grounds[number].model]) +
                       (other.speedup > 1 ? fmt::format(" ({:.2f}x)", *other.speedup) : ""));
    }
    if (others.size() > most_others) {
      others[most_others - 1] = fmt::format("and {} more", others.size() - most_others + 1);
      others.resize(most_others);
    }
    if (!others.empty()) paragraph("   ", "   ", fmt::format("Also on {}.", fmt::join(others, "; ")));
  }

  const Analysis& analysis_;
  bool colour_;
  std::size_t columns_;
  std::string out_;
};

}  // namespace

std::string verdict_text(const Analysis& analysis, const Verdict& verdict) {
  std::string text = fmt::format(
      "{}{} takes {}",
      analysis.models.size() > 1 ? fmt::format("On {}: ", label_of(verdict.device, verdict.rank)) : "",
      verdict.steps != 0 ? "Each of " + counted(verdict.steps, "step") : "The work",
      time_text(verdict.step_us));
  if (verdict.possible_us >= verdict.step_us) return text + '.';
  return fmt::format("{}, and could take {}: {}.", text, time_text(verdict.possible_us),
                     faster(verdict.step_us / verdict.possible_us, verdict.assumes_independence));
}

std::string one_off_text(const Analysis& analysis, const OneOffCost& cost) {
  return analysis.models.size() > 1 ? fmt::format("On {}: {}", label_of(cost.device, cost.rank), cost.summary)
                                    : cost.summary;
}

std::string gain_text(const Finding& finding) {
  if (!finding.speedup) return "gain unknown";
  if (*finding.speedup == 1) return "no gain from more streams";
  return "up to " + faster(*finding.speedup, finding.assumes_independence);
}

std::string figures_text(const DeviceFigures& figures) {
  std::string text = counted(figures.kernels, "kernel");
  if (figures.copies != 0) text += (figures.memsets != 0 ? ", " : " and ") + counted(figures.copies, "copy");
  if (figures.memsets != 0) text += " and " + counted(figures.memsets, "memset");
  text += fmt::format(" in {}; busy for {}", time_text(figures.span_us),
                      percent(figures.busy_us, figures.span_us));
  if (figures.communication_overlap)
    text += fmt::format("; {} of NCCL's time is hidden", percent(*figures.communication_overlap, 1));
  return text;
}

std::string stream_label(const Model& model, Index stream) {
  const auto& streams = model.trace->streams;
  const auto own = std::ranges::equal_range(streams, model.device, {},
                                            [](const trace::GpuStream& each) { return each.device; });
  const trace::GpuStream& named = streams[stream];
  if (own.front().process != own.back().process)
    return fmt::format("process {}, stream {}", named.process, named.id);
  if (own.front().context != own.back().context)
    return fmt::format("context {}, stream {}", named.context, named.id);
  return fmt::format("stream {}", named.id);
}

std::string text_report(const Analysis& analysis, const TextStyle& style) {
  return TextReport(analysis, style).write();
}

}  // namespace abreast::detail::explain
