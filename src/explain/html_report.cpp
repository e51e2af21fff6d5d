#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "explain/doings.hpp"
#include "explain/reasons.hpp"
#include "explain/reports.hpp"
#include "generated/page_css.hpp"
#include "generated/page_html.hpp"
#include "generated/page_js.hpp"
#include "generated/timeline_js.hpp"
#include "trace/json_text.hpp"

namespace abreast::detail::explain {
namespace {

using trace::json_array;
using trace::to_json;

// About 100 MB of page.
constexpr std::size_t most_operations_drawn = 1'000'000;

// Each thread's rows come together, and all before the streams'.
struct Row {
  bool is_stream = false;
  Index owner = 0;
  enum class Holds : std::uint8_t { work, ranges, operators } holds = Holds::work;

  friend auto operator<=>(const Row&, const Row&) = default;
};

Row row_of(const Op& op) { return {true, op.stream()}; }
Row row_of(const Model& model, const HostCall& call) { return {false, model.thread_of(call)}; }
Row row_of(const trace::HostRange& range) {
  return {false, range.thread,
          range.kind == trace::HostRange::Kind::annotation ? Row::Holds::ranges : Row::Holds::operators};
}

std::string label_of_row(const Model& model, const Row& row) {
  if (row.is_stream) return stream_label(model, row.owner);
  if (row.holds == Row::Holds::work) return fmt::format("thread {}", model.trace->threads[row.owner].id);
  return row.holds == Row::Holds::ranges ? "its ranges" : "its operators";
}

std::vector<trace::HostRange> ranges_beside(const Model& model, const std::map<Row, std::size_t>& threads,
                                            std::span<const Op> ops, std::span<const HostCall> calls) {
  std::vector<trace::HostRange> found;
  if (ops.empty()) return found;
  const std::size_t most = 10'000 + 2 * ops.size();
  for (const auto& [row, number] : threads) {
    for (const auto kind : {trace::HostRange::Kind::annotation, trace::HostRange::Kind::operation}) {
      const auto more = doings_of(*model.trace, row.owner, kind, calls.front().start, ops.back().end(),
                                  most - found.size());
      found.insert(found.end(), more.begin(), more.end());
    }
  }
  return found;
}

// The page's data. Operations and calls are columns of numbers, and each text stands once.
class PageData {
 public:
  explicit PageData(const Analysis& analysis) : analysis_(analysis) {}

  std::string write() && {
    std::vector<std::string> notes = analysis_.notes;
    std::string devices;
    for (std::size_t number = 0; number < analysis_.models.size(); ++number)
      devices += (number != 0 ? "," : "") + device(number);
    if (is_cut_)
      notes.emplace_back(
          "The timelines hold only the first million operations. Explain a shorter part to see the others.");
    std::string findings;
    for (std::size_t number = 0; number < analysis_.findings.size(); ++number)
      findings += (number != 0 ? "," : "") + finding(number);
    std::string texts;
    for (trace::Name name = 0; name < texts_.size(); ++name)
      texts += (name != 0 ? "," : "") + to_json(texts_[name]);
    return fmt::format(
        R"({{"title":{},"verdict":{},"nothingFound":{},"devices":[{}],"findings":[{}],"oneOff":{},"notes":{},"texts":[{}]}})",
        to_json(analysis_.title), verdict(), to_json(nothing_found), devices, findings,
        json_array(analysis_.one_off_costs,
                   [&](const OneOffCost& cost) { return to_json(one_off_text(analysis_, cost)); }),
        json_array(notes, [](const std::string& note) { return to_json(note); }), texts);
  }

 private:
  // What a device's timeline holds. Its numbers on the page count from the first of each.
  struct Drawn {
    Interval ops;
    Interval calls;
  };

  static std::string number_in(Interval part, Index number) {
    return part.contains(number) ? std::to_string(number - part.first) : "-1";
  }
  std::string text(std::string_view text) { return std::to_string(texts_.add(clipped(text, 1000))); }

  std::string verdict() const {
    const std::optional<Verdict>& found = analysis_.verdict;
    return found ? fmt::format("[{},{}]", to_json(verdict_text(analysis_, *found)), to_json(found->advice))
                 : "[]";
  }

  Drawn choose_drawn(const Model& model) {
    const auto count = static_cast<Index>(model.ops.size());
    Drawn drawn{{0, count}, {0, static_cast<Index>(model.calls.size())}};
    if (count > room_) {
      drawn = {{model.focus.first,
                model.focus.first + static_cast<Index>(std::min<std::size_t>(model.focus.size(), room_))},
               model.focus_calls};
      drawn.calls.last = drawn.calls.first + std::min(drawn.calls.size(), 2 * drawn.ops.size());
      is_cut_ = is_cut_ || drawn.ops.size() < model.focus.size();
    }
    room_ -= drawn.ops.size();
    return drawn_.emplace_back(drawn);
  }

  std::string device(std::size_t number) {
    const Model& model = analysis_.models[number];
    if (placed_ != model.trace) places_.emplace(*(placed_ = model.trace));
    const Drawn drawn = choose_drawn(model);
    const auto ops = std::span(model.ops).subspan(drawn.ops.first, drawn.ops.size());
    const auto calls = std::span(model.calls).subspan(drawn.calls.first, drawn.calls.size());

    std::map<Row, std::size_t> rows;
    for (const HostCall& call : calls) rows[row_of(model, call)];
    const std::vector<trace::HostRange> ranges = ranges_beside(model, rows, ops, calls);
    for (const trace::HostRange& range : ranges) rows[row_of(range)];
    for (const Op& op : ops) rows[row_of(op)];
    for (std::size_t row = 0; auto& each : rows) each.second = row++;
    const auto label = [&](const auto& row) { return to_json(label_of_row(model, row.first)); };

    const auto of_ops = [&](const auto& write) { return json_array(ops, write); };
    const std::string op_columns = fmt::format(
        R"({{"row":{},"start":{},"duration":{},"name":{},"shortName":{},"kind":{},"size":{},"reason":{},"blocker":{},"call":{}}})",
        of_ops([&](const Op& op) { return std::to_string(rows[row_of(op)]); }),
        of_ops([](const Op& op) { return to_json(op.start()); }),
        of_ops([](const Op& op) { return to_json(op.duration()); }),
        of_ops([&](const Op& op) { return text(model.name_of(op)); }),
        of_ops([&](const Op& op) { return text(short_name(model.name_of(op))); }), of_ops([](const Op& op) {
          return op.is_communication ? "2" : op.is_kernel() ? "0" : "1";
        }),
        of_ops([&](const Op& op) { return text(size_of(op)); }),
        of_ops([&](const Op& op) { return text(reason_for(model, op)); }),
        of_ops([&](const Op& op) { return number_in(drawn.ops, op.why == Tie::launch ? none : op.blocker); }),
        of_ops([&](const Op& op) { return number_in(drawn.calls, op.call); }));

    const auto of_calls = [&](const auto& write) { return json_array(calls, write); };
    const std::string call_columns = fmt::format(
        R"({{"row":{},"start":{},"duration":{},"name":{},"kind":{},"place":{},"op":{}}})",
        of_calls([&](const HostCall& call) { return std::to_string(rows[row_of(model, call)]); }),
        of_calls([](const HostCall& call) { return to_json(call.start); }),
        of_calls([](const HostCall& call) { return to_json(call.duration()); }),
        of_calls([&](const HostCall& call) { return text(model.name_of(call)); }),
        of_calls([](const HostCall& call) {
          return call.activity == Activity::launching || call.activity == Activity::computing ? "3" : "4";
        }),
        of_calls([&](const HostCall& call) { return text(places_->of(model, call)); }),
        of_calls([&](const HostCall& call) {
          return number_in(drawn.ops, call.first_op != none ? call.first_op : call.waited);
        }));

    const auto of_ranges = [&](const auto& write) { return json_array(ranges, write); };
    const std::string range_columns = fmt::format(
        R"({{"row":{},"start":{},"duration":{},"name":{},"kind":{}}})",
        of_ranges([&](const trace::HostRange& range) { return std::to_string(rows[row_of(range)]); }),
        of_ranges([](const trace::HostRange& range) { return to_json(us(range.start)); }),
        of_ranges([](const trace::HostRange& range) { return to_json(us(range.end - range.start)); }),
        of_ranges([&](const trace::HostRange& range) { return text(model.trace->names[range.name]); }),
        of_ranges([](const trace::HostRange&) { return "5"; }));

    const Us start = model.ops[model.focus.first].start();
    return fmt::format(
        R"({{"label":{},"name":{},"figures":{},"focus":[{},{}],"rows":{},"ops":{},"calls":{},"ranges":{}}})",
        to_json(label_of(model)), to_json(model.gpu.name), to_json(figures_text(analysis_.devices[number])),
        to_json(start), to_json(start + model.focus_span), json_array(rows, label), op_columns, call_columns,
        range_columns);
  }

  static std::string size_of(const Op& op) {
    if (op.recorded->size == 0) return "";
    if (!op.is_kernel()) return counted(op.recorded->size, "byte");
    const std::string shape =
        fmt::format("{} of {}", counted(op.recorded->size, "block"), counted(op.recorded->threads, "thread"));
    return op.fill > 0 ? fmt::format("{}; {} of the SMs' room", shape, percent(op.fill, 1)) : shape;
  }

  std::string finding(std::size_t number) const {
    const Finding& finding = analysis_.findings[number];
    const Grounds& grounds = analysis_.grounds[number];
    const Drawn& drawn = drawn_[grounds.model];
    const std::string_view fix = finding.fix;
    return fmt::format(
        R"({{"device":{},"cause":{},"title":{},"gain":{},"summary":{},"fixes":[{},{}],"evidence":{},"ops":{},"calls":{}}})",
        grounds.model, to_json(finding.cause), to_json(finding.title), to_json(gain_text(finding)),
        to_json(finding.summary), to_json(fmt::format("Fix: {}", fix.substr(0, grounds.plain_fix_size))),
        to_json(fix.substr(grounds.plain_fix_size + 1)),
        json_array(finding.evidence,
                   [](const Evidence& each) {
                     return fmt::format("[{},{},{}]", to_json(each.name), to_json(each.start_us),
                                        to_json(each.duration_us));
                   }),
        json_array(grounds.instances, [&](const Instance& each) { return number_in(drawn.ops, each.op); }),
        json_array(grounds.instances, [&](const Instance& each) {
          return number_in(drawn.calls, each.subject == Instance::Subject::call ? each.call : none);
        }));
  }

  const Analysis& analysis_;
  trace::Names texts_;
  const trace::Trace* placed_ = nullptr;
  std::optional<Places> places_;
  std::vector<Drawn> drawn_;
  std::size_t room_ = most_operations_drawn;
  bool is_cut_ = false;
};

}  // namespace

std::string html_report(const Analysis& analysis) {
  // From the end, so that nothing from a trace is searched for a mark.
  std::string page(page_html);
  const auto fill = [&](std::string_view mark, std::string_view text) {
    page.replace(page.find(mark), mark.size(), text);
  };
  fill("{{script}}", std::string(timeline_js).append(page_js));
  fill("{{data}}", PageData(analysis).write());
  fill("{{style}}", page_css);
  return page;
}

}  // namespace abreast::detail::explain
