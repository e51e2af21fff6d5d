#include "explain/constraints.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <ranges>

#include "explain/stream_links.hpp"
#include "system/hardware_queues.hpp"

namespace abreast::detail::explain {
namespace {

constexpr Us usual_launch_delay = 5;
constexpr Us usual_gap_on_a_stream = 2;

std::size_t hardware_queues(const trace::Trace& trace) {
  const auto setting = trace.settings.find(queues_variable);
  return hardware_queues_for(setting != trace.settings.end() ? setting->second : "");
}

struct Constraint {
  Tie tie = Tie::nothing_known;
  Index source = none;  // an operation; none for a launch
  Node from = 0;
  Us since = 0;   // that node's time
  Us met_at = 0;  // later than `since` where the source was still running
  Us least = 0;   // a delay that it always has
};

// The last operation of some sort to start, and the last in another group than that one's.
class LastTwo {
 public:
  template <class Together>
  void add(Index op, const Together& together) {
    if (last_[0] != none && !together(last_[0])) last_[1] = last_[0];
    last_[0] = op;
  }

  template <class Together>
  Index outside(const Together& together) const {
    return last_[0] == none || !together(last_[0]) ? last_[0] : last_[1];
  }

 private:
  std::array<Index, 2> last_{none, none};
};

class Constraints {
 public:
  Constraints(Model& model, const LaunchOrder& launches)
      : model_(model), launches_(launches), links_(model, launches) {}

  void add_all() {
    for (Index number = 0; number < model_.ops.size(); ++number) {
      Op& op = model_.ops[number];
      if (op.previous != none && took_a_free_lane(op)) op.previous = none;
      find_stated(number);
      op.ready = found_.empty() ? op.start() : deciding().met_at;
      const bool host_held_it = op.call != none && model_.calls[op.call].activity != Activity::launching &&
                                op.start() < model_.calls[op.call].end + promptly;
      if (op.start() - op.ready > promptly && !host_held_it) {
        if (const auto [tie, source] = infer(number); source != none)
          found_.push_back(after(source, op, tie));
      }
      add_edges(number);
      if (op.is_wide()) wide_.add(number, on_stream_of(op));
      any_.add(number, in_context_of(op));
    }
  }

 private:
  struct OnStream {
    const Model& model;
    const Op& op;
    bool operator()(Index other) const { return model.ops[other].stream() == op.stream(); }
  };
  struct InContext {
    const Model& model;
    const Op& op;
    bool operator()(Index other) const { return model.share_a_context(op, model.ops[other]); }
  };
  OnStream on_stream_of(const Op& op) const { return {model_, op}; }
  InContext in_context_of(const Op& op) const { return {model_, op}; }

  // A kernel may begin in the tail of the one that it waits for.
  Constraint after(Index number, const Op& op, Tie tie) const {
    const Op& source = model_.ops[number];
    if (source.done <= op.start()) return {tie, number, Model::done_of(number), source.done, source.done};
    return {tie, number, Model::start_of(number), source.start(), op.start()};
  }

  const Constraint& deciding() const { return *std::ranges::max_element(found_, {}, &Constraint::met_at); }

  // These come first, so that one decides where the stream or the event that serves it would too.
  void find_dependencies(Index number) {
    Op& op = model_.ops[number];
    const Operation* const all = model_.trace->operations.data();
    const std::vector<trace::Dependency>& dependencies = model_.trace->dependencies;
    const auto own = static_cast<Index>(op.recorded - all);
    for (; next_dependency_ < dependencies.size() && dependencies[next_dependency_].operation <= own;
         ++next_dependency_) {
      const trace::Dependency& each = dependencies[next_dependency_];
      if (each.operation != own || each.earlier >= own) continue;
      // It is no further back here than in the trace, which may have other devices' too.
      const auto nearby = std::span(model_.ops).first(number).last(std::min(number, own - each.earlier));
      const auto earlier = std::ranges::lower_bound(nearby, all + each.earlier, {}, &Op::recorded);
      if (earlier == nearby.end() || earlier->recorded != all + each.earlier) continue;
      const auto source = static_cast<Index>(&*earlier - model_.ops.data());
      found_.push_back(earlier->end() <= op.start() ? Constraint{Tie::data, source, Model::done_of(source),
                                                                 earlier->end(), earlier->end()}
                                                    : after(source, op, Tie::data));
      found_.back().least = us(each.delay);
      op.has_dependencies = true;
    }
  }

  // Had the last task there still been running, the runtime would have chosen another stream.
  bool took_a_free_lane(const Op& op) const {
    const Op& last = model_.ops[op.previous];
    return op.recorded->is_task && last.recorded->is_task && op.call != none &&
           last.done <= model_.calls[op.call].start;
  }

  void find_stated(Index number) {
    const Op& op = model_.ops[number];
    found_.clear();
    find_dependencies(number);
    if (op.previous != none) found_.push_back(after(op.previous, op, Tie::stream));
    if (op.call != none && model_.calls[op.call].start <= op.start()) {
      const HostCall& call = model_.calls[op.call];
      const bool has_returned = call.end <= op.start();
      const Us since = has_returned ? call.end : call.start;
      const Us met_at = call.activity == Activity::loading && !has_returned ? op.start() : since;
      found_.push_back({Tie::launch, none,
                        has_returned ? model_.call_end(op.call) : model_.call_start(op.call), since, met_at});
    }
    for (const StreamLinks::Link& link : links_.into(number))
      found_.push_back(after(link.source, op, link.tie));
  }

  // For an operation that started well after all that is stated. The order is that of the evidence's
  // strength.
  std::pair<Tie, Index> infer(Index number) const {
    const Op& op = model_.ops[number];
    const auto was_running = [&](Index other) {
      return other != none && model_.ops[other].end() > std::max(op.ready, op.start() - promptly) &&
             model_.ops[other].start() < op.start();
    };
    const std::span<const Index> just_ended =
        launches_.ended_in(std::max(op.ready, op.start() - promptly), op.start());
    const auto released_by = [&](const auto& fits) {
      const auto found = std::find_if(just_ended.rbegin(), just_ended.rend(), [&](Index other) {
        return other < number && model_.ops[other].stream() != op.stream() && fits(other, model_.ops[other]);
      });
      return found == just_ended.rend() ? none : *found;
    };
    const auto launched_before = [&](const Op& other) { return op.call != none && other.call < op.call; };

    if (const Index other = any_.outside(in_context_of(op));
        !op.is_transfer() && other != none && model_.ops[other].end() > op.ready &&
        op.start() - model_.ops[other].end() < context_switch && model_.ops[other].start() < op.start())
      return {Tie::context, other};
    if (const Index other = released_by([&](Index, const Op& each) {
          return model_.is_in_graph(op) ? each.call <= op.call
                                        : model_.is_in_graph(each) && launched_before(each);
        });
        other != none)
      return {Tie::graph, other};
    if (const Index other =
            released_by([&](Index each, const Op&) { return links_.may_wait_for(number, each); });
        other != none)
      return {Tie::event, other};
    if (const Index other = released_by([&](Index, const Op& each) {
          return op.is_transfer() && each.recorded->direction == op.recorded->direction;
        });
        other != none)
      return {Tie::engine, other};
    if (const Index other = wide_.outside(on_stream_of(op)); !op.is_transfer() && was_running(other))
      return {Tie::room, other};
    if (const Index other = released_by(
            [&](Index, const Op& each) { return launched_before(each) && links_.may_fence(op, each); });
        other != none)
      return {Tie::default_stream, other};
    if (const Index other = released_by([&](Index, const Op& each) {
          return op.is_kernel() && each.fill > 0 && each.load_at_end + op.fill > 1 && each.load_at_end > 0.5F;
        });
        other != none)
      return {Tie::room, other};
    return {Tie::queue, released_by([&](Index each, const Op&) { return held_a_queue(each, op); })};
  }

  // A hardware queue stops at an entry that waits. So what is behind that entry starts when it does: at the
  // end of the one before it on its stream. With more streams than queues, the entry may be an unseen event.
  bool held_a_queue(Index ended, const Op& op) const {
    const Index last = op.call != none ? launches_.last_on(model_.ops[ended].stream(), op.call) : none;
    if (last == none || !model_.share_a_context(op, model_.ops[ended])) return false;
    return model_.ops[last].previous == ended || (last == ended && launches_.streams() > queues_);
  }

  void add_edges(Index number) {
    Op& op = model_.ops[number];
    if (op.previous != none) model_.link(Model::done_of(op.previous), Model::done_of(number), 0, Tie::order);
    if (found_.empty()) return;
    const Constraint& decider = deciding();
    op.why = decider.tie;
    op.blocker = decider.source;
    for (const Constraint& each : found_) {
      const Us slack = op.start() - each.since;
      const bool is_measured = &each == &decider || each.met_at != each.since;
      const Us usual = each.tie == Tie::launch ? usual_launch_delay : usual_gap_on_a_stream;
      model_.link(each.from, Model::start_of(number),
                  is_measured ? slack : std::min(slack, each.least + usual), each.tie);
    }
    // Lets a replay drop the wait for the last one's end, and keep all that it waited for itself.
    if (op.previous != none) model_.link(Model::start_of(op.previous), Model::start_of(number), 0, Tie::turn);
    // It passed a kernel that filled the SMs, as one with a higher priority does.
    if (op.head_start > slow_launch_interval && op.why != Tie::room && !op.waited_its_turn())
      op.head_start = INFINITY;
  }

  static constexpr Us context_switch = 500;

  Model& model_;
  const LaunchOrder& launches_;
  StreamLinks links_;
  std::size_t queues_ = hardware_queues(*model_.trace);
  std::size_t next_dependency_ = 0;
  std::vector<Constraint> found_;
  LastTwo wide_;
  LastTwo any_;
};

}  // namespace

void add_constraints(Model& model, const LaunchOrder& launches) { Constraints(model, launches).add_all(); }

}  // namespace abreast::detail::explain
