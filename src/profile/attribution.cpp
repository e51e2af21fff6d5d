#include "profile/attribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "explain/words.hpp"

#include "system/symbols.hpp"

namespace abreast::detail::profile {
namespace {

using trace::Operation;
using Spells = std::vector<std::pair<Spell, Index>>;

// A thread's spells do not overlap.
void sort_spells(Spells& spells) {
  std::ranges::sort(spells, {},
                    [](const auto& each) { return std::pair(each.first.thread, each.first.start); });
}

Index spell_at(const Spells& spells, std::uint32_t thread, spool::Time time) {
  const auto later = std::ranges::upper_bound(spells, std::pair(thread, time), {}, [](const auto& each) {
    return std::pair(each.first.thread, each.first.start);
  });
  if (later == spells.begin()) return none;
  const auto& [spell, number] = *std::prev(later);
  return spell.thread == thread && time <= spell.end ? number : none;
}

class Attribution {
 public:
  Attribution(const TaskLog& log, trace::Spooled& spooled)
      : log_(log), spooled_(spooled), trace_(spooled.trace), ran_(log.tasks.size()) {}

  std::vector<TaskTimes> all() && {
    find_operations();
    add_dependencies();
    add_notes();
    std::vector<TaskTimes> times;
    for (Index task = 0; task < ran_.size(); ++task) {
      if (ran_[task].first != none || log_.tasks[task].body.start != 0) times.push_back(times_of(task));
    }
    return times;
  }

 private:
  // A task's first operation to start, and its last to end.
  struct Ran {
    Index first = none;
    Index last = none;
    Index batch = none;
  };
  // An operation that must have ended, and the host tasks' time since.
  using Source = std::pair<Index, trace::Time>;

  trace::Name name_of(spool::TextId text) const {
    const auto found = spooled_.texts.find(text);
    return found != spooled_.texts.end() ? found->second : 0;
  }

  void credit(Index task, Index operation) {
    Ran& ran = ran_[task];
    ran.first = std::min(ran.first, operation);
    if (ran.last == none || trace_.operations[operation].end > trace_.operations[ran.last].end)
      ran.last = operation;
  }

  // An operation is of the step that its launching thread was issuing, else of the callback that it was in.
  void find_operations() {
    Spells issues;
    Spells callbacks;
    for (Index issue = 0; issue < log_.issues.size(); ++issue)
      issues.emplace_back(log_.issues[issue].call, issue);
    for (Index task = 0; task < log_.tasks.size(); ++task) {
      if (log_.tasks[task].is_callback) callbacks.emplace_back(log_.tasks[task].body, task);
    }
    sort_spells(issues);
    sort_spells(callbacks);

    std::vector<std::vector<Index>> by_issue(issues.size());
    for (Index operation = 0; operation < trace_.operations.size(); ++operation) {
      if (trace_.operations[operation].call == none) continue;
      const trace::ApiCall& call = trace_.calls[trace_.operations[operation].call];
      const auto thread = static_cast<std::uint32_t>(trace_.threads[call.thread].id);
      if (const Index issue = spell_at(issues, thread, call.start + trace_.origin); issue != none) {
        by_issue[issue].push_back(operation);
      } else if (const Index task = spell_at(callbacks, thread, call.start + trace_.origin); task != none) {
        credit(task, operation);
      }
    }
    for (Index issue = 0; issue < by_issue.size(); ++issue)
      match(log_.issues[issue].pieces.of(log_.pieces), by_issue[issue]);
  }

  // The driver may make a copy or a fill with a kernel of its own.
  bool fits(const TaskLog::Piece& piece, Index number) const {
    const Operation& operation = trace_.operations[number];
    if (piece.is_capture) return false;
    if (piece.shape.sort != spool::Work::Sort::kernel) return true;
    return operation.threads == piece.shape.threads &&
           (piece.kernel == nullptr ||
            (operation.size == piece.shape.size && trace_.names[operation.name] == demangled(*piece.kernel)));
  }

  const std::string& demangled(const DeviceKernel& kernel) const {
    const auto [known, is_new] = kernel_names_.try_emplace(&kernel);
    if (is_new) known->second = demangle_symbol(kernel.description.symbol);
    return known->second;
  }

  void match(std::span<const TaskLog::Piece> pieces, std::vector<Index>& operations) {
    std::ranges::sort(operations, {},
                      [&](Index each) { return spooled_.nodes[trace_.operations[each].number]; });
    const bool is_one_each = pieces.size() == 1
                                 ? operations.size() == 1 && !pieces.front().is_capture
                                 : std::ranges::equal(pieces, operations, [&](const auto& piece, Index each) {
                                     return fits(piece, each);
                                   });
    if (is_one_each) {
      for (std::size_t each = 0; each < pieces.size(); ++each)
        give(pieces[each].members.of(log_.numbers), operations[each]);
      return;
    }
    if (operations.empty()) return static_cast<void>(++unseen_steps_);
    if (pieces.size() > 1) ++unmatched_graphs_;
    const Index first = std::ranges::min(operations);
    const Index last =
        std::ranges::max(operations, {}, [&](Index each) { return trace_.operations[each].end; });
    for (const TaskLog::Piece& piece : pieces) {
      for (const Index task : piece.members.of(log_.numbers)) credit(task, first), credit(task, last);
    }
  }

  void give(std::span<const Index> members, Index number) {
    if (members.empty()) return;
    Operation& operation = trace_.operations[number];
    const TaskLog::Task& first = log_.tasks[members.front()];
    operation.is_task = true;
    operation.knowledge = trace::Operation::Knowledge::effects;
    operation.name = members.size() == 1 ? name_of(first.name) : trace_.names.add(batch_name(members));
    trace_.calls[operation.call].site = name_of(first.site);
    for (const Index task : members) {
      credit(task, number);
      if (members.size() > 1) ran_[task].batch = batches_;
    }
    if (members.size() == 1) return;
    ++batches_;
    ++batches_by_name_[operation.name];
    batched_ += members.size();
  }

  // "batch of 3: left, right x2"
  std::string batch_name(std::span<const Index> members) const {
    constexpr std::size_t most_named = 8;
    std::vector<std::pair<trace::Name, std::size_t>> counts;
    for (const Index task : members) {
      const trace::Name name = name_of(log_.tasks[task].name);
      const auto known = std::ranges::find(counts, name, &decltype(counts)::value_type::first);
      ++(known != counts.end() ? *known : counts.emplace_back(name, 0)).second;
    }
    std::vector<std::string> parts;
    for (const auto& [name, count] : std::span(counts).first(std::min(counts.size(), most_named)))
      parts.push_back(std::string(trace_.names[name]) +
                      (count > 1 && counts.size() > 1 ? fmt::format(" x{}", count) : ""));
    if (counts.size() > most_named) parts.push_back(fmt::format("{} more", counts.size() - most_named));
    return fmt::format("batch of {}: {}", members.size(), fmt::join(parts, ", "));
  }

  // A task with no operation passes on the sources of what it needs. Keeping only the latest of those keeps
  // all-to-all patterns linear.
  void add_dependencies() {
    constexpr std::size_t most_passed_on = 32;
    std::vector<std::vector<Source>> passed_on(ran_.size());
    std::vector<Source> sources;
    for (Index task = 0; task < ran_.size(); ++task) {
      sources.clear();
      for (const Index need : log_.tasks[task].needs.of(log_.numbers)) {
        if (ran_[need].last != none) sources.emplace_back(ran_[need].last, 0);
        sources.insert(sources.end(), passed_on[need].begin(), passed_on[need].end());
      }
      std::ranges::sort(sources, std::greater{}, [&](const Source& each) {
        return std::tuple(trace_.operations[each.first].end, each);
      });
      sources.erase(std::ranges::unique(sources, {}, &Source::first).begin(), sources.end());
      if (const Index first = ran_[task].first; first != none) {
        for (const auto& [earlier, delay] : sources) {
          if (earlier < first) trace_.dependencies.push_back({first, earlier, delay});
        }
        continue;
      }
      const Spell& body = log_.tasks[task].body;
      for (const auto& [earlier, delay] : std::span(sources).first(std::min(sources.size(), most_passed_on)))
        passed_on[task].emplace_back(earlier, delay + body.end - body.start);
    }
    std::ranges::sort(trace_.dependencies);
    trace_.dependencies.erase(std::ranges::unique(trace_.dependencies).begin(), trace_.dependencies.end());
  }

  void add_notes() {
    using explain::counted;
    constexpr std::size_t most_listed = 4;
    std::vector<std::pair<trace::Name, std::size_t>> kinds(batches_by_name_.begin(), batches_by_name_.end());
    std::ranges::sort(kinds, std::greater{},
                      [](const auto& each) { return std::pair(each.second, each.first); });
    std::vector<std::string> listed;
    for (const auto& [name, count] : std::span(kinds).first(std::min(kinds.size(), most_listed)))
      listed.push_back(fmt::format("{} x \"{}\"", count, explain::clipped(trace_.names[name], 200)));
    if (kinds.size() > most_listed) listed.emplace_back("and others");
    if (batches_ != 0)
      trace_.notes.push_back(fmt::format("{} ran as {}: {}.", counted(batched_, "task"),
                                         counted(batches_, "kernel"), fmt::join(listed, "; ")));
    if (unmatched_graphs_ != 0)
      trace_.notes.push_back(fmt::format(
          "In {}, the kernels could not be matched to the tasks, as happens with captured callbacks. "
          "Those tasks have their graph's start and end.",
          counted(unmatched_graphs_, "graph run")));
    if (unseen_steps_ != 0)
      trace_.notes.push_back(
          fmt::format("The tasks of {} are left out. They had not ended, or were not reported: before 13.1 "
                      "Update 1, CUPTI "
                      "can mislabel a graph's kernels after a process's first profile.",
                      counted(unseen_steps_, "step")));
    if (log_.is_full())
      trace_.notes.push_back(fmt::format("Only the first {} have names and times. Profile a shorter part.",
                                         counted(TaskLog::max_tasks, "task")));
  }

  TaskTimes times_of(Index number) const {
    const auto us = [](trace::Time time) { return static_cast<double>(time) / 1000; };
    const TaskLog::Task& task = log_.tasks[number];
    const Ran& ran = ran_[number];
    TaskTimes times{std::string(trace_.names[name_of(task.name)]),
                    us(task.body.start - trace_.origin),
                    us(task.body.end - trace_.origin),
                    {},
                    {}};
    if (ran.first == none) return times;
    times.start_us = us(trace_.operations[ran.first].start);
    times.end_us = us(trace_.operations[ran.last].end);
    times.stream = trace_.streams[trace_.operations[ran.first].stream].id;
    if (ran.batch != none) times.batch = ran.batch;
    return times;
  }

  const TaskLog& log_;
  const trace::Spooled& spooled_;
  trace::Trace& trace_;
  std::vector<Ran> ran_;
  mutable std::map<const DeviceKernel*, std::string> kernel_names_;
  std::map<trace::Name, std::size_t> batches_by_name_;
  Index batches_ = 0;
  std::size_t batched_ = 0;
  std::size_t unmatched_graphs_ = 0;
  std::size_t unseen_steps_ = 0;
};

}  // namespace

std::vector<TaskTimes> attribute(const TaskLog& log, trace::Spooled& spooled) {
  return Attribution(log, spooled).all();
}

}  // namespace abreast::detail::profile
