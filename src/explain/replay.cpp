#include "explain/replay.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <numeric>
#include <queue>

namespace abreast::detail::explain {
namespace {

constexpr Us never = std::numeric_limits<Us>::infinity();
constexpr Us rounding = 0.01;

using Soonest = std::priority_queue<std::pair<Us, Index>, std::vector<std::pair<Us, Index>>, std::greater<>>;

}  // namespace

Scenario::Scenario(const Model& model) : model_(model) {
  delays.reserve(model.edges.size());
  lengths.reserve(model.ops.size());
  head_starts.reserve(model.ops.size());
  for (const Edge& edge : model.edges) delays.push_back(edge.delay);
  for (const Op& op : model.ops) {
    lengths.push_back(op.length);
    head_starts.push_back(op.head_start);
  }
}

void Scenario::unblock(const std::function<bool(const HostCall&)>& is_chosen) {
  constexpr Us usual_launch = 5;
  constexpr Us usual_call = 1;
  limit_calls(Tie::wait, [&](const HostCall& call) { return is_chosen(call) ? no_wait : as_it_was; });
  limit_calls(Tie::cost, [&](const HostCall& call) {
    return !is_chosen(call) ? as_it_was : call.first_op != none ? usual_launch : usual_call;
  });
  const auto held_back = [&](const Op& op) {
    return op.call != none && is_chosen(model_.calls[op.call]) ? 2 * usual_launch : as_it_was;
  };
  limit_ops(Tie::launch, held_back);
  limit_handovers([&](const Op& op) {
    return op.previous == none || model_.ops[op.previous].done <= op.start() ? held_back(op) : as_it_was;
  });
}

// Where its dependencies are not known, an operation still waits for all that the one before it waited for.
void Scenario::take_off_their_streams(const std::function<bool(const Op&)>& is_chosen) {
  limit_ops(Tie::stream, [&](const Op& op) { return is_chosen(op) ? no_wait : as_it_was; });
  limit_ops(Tie::turn, [&](const Op& op) {
    const auto is_recorded = [](const Op& each) {
      return each.recorded->knowledge != Operation::Knowledge::nothing;
    };
    return is_chosen(op) && is_recorded(op) && is_recorded(model_.ops[op.previous]) ? no_wait : as_it_was;
  });
}

void Scenario::put_in_a_graph(const std::function<bool(const Op&)>& is_chosen) {
  constexpr Us between_nodes = 0.1;
  limit_handovers([&](const Op& op) {
    const bool overlaps = op.previous != none && op.start() < model_.ops[op.previous].done;
    const bool was_held = op.waited_its_turn() && op.start() - op.ready >= promptly;
    return is_chosen(op) && !overlaps && !was_held ? between_nodes : as_it_was;
  });
}

// In the benchmarks of `run` and `replay`, a node takes the GPU about 0.4 µs more than its kernel does.
void Scenario::put_in_our_graph(const std::function<bool(const Op&)>& is_chosen) {
  constexpr Us starting_a_node = 0.3;
  put_in_a_graph(is_chosen);
  for (Index op = 0; op < model_.ops.size(); ++op)
    lengths[op] += model_.has_our_recorder() && is_chosen(model_.ops[op]) ? starting_a_node : 0;
}

// Kernels advance by a clock of their own, which slows down while they overfill the SMs.
class Replay::Run {
 public:
  Run(const Replay& replay, const Scenario& scenario)
      : replay_(replay),
        model_(replay.model_),
        scenario_(scenario),
        times_(replay.first_out_.size() - 1),
        unmet_(times_.size()) {
    for (std::size_t edge = 0; edge < model_.edges.size(); ++edge) {
      if (scenario.delays[edge] >= 0) ++unmet_[model_.edges[edge].to];
    }
    for (Index op = 0; op < model_.ops.size(); ++op) {
      ++unmet_[Model::done_of(op)];
      if (unmet_[Model::start_of(op)] == 0) ready_.emplace(model_.ops[op].start(), op);
    }
    std::vector<Index> first_calls;
    for (Index call = 0; call < model_.calls.size(); ++call) {
      if (unmet_[model_.call_start(call)] == 0) first_calls.push_back(call);
    }
    for (const Index call : first_calls) reach(model_.call_start(call), model_.calls[call].start);
  }

  std::optional<Us> span() && {
    while (step()) {
    }
    if (ended_ != model_.ops.size()) return std::nullopt;
    return last_end_ - first_start_;
  }

 private:
  Us time_at(Us on_clock) const { return now_ + std::max(0.0, on_clock - clock_) * std::max(1.0, load_); }
  Us room_for(Index op) const { return full_until_ - scenario_.head_starts[op] - rounding; }

  bool step() {
    const Us ends = running_.empty() ? never : time_at(running_.top().first);
    const Us has_room = waiting_.empty() ? never : time_at(room_for(waiting_.front()) + rounding);
    const Us arrives = ready_.empty() ? never : std::max(now_, ready_.top().first);
    const Us next = std::min({ends, has_room, arrives});
    if (next == never) return false;
    clock_ += (next - std::exchange(now_, next)) / std::max(1.0, load_);

    if (next == ends) {
      const Index op = running_.top().second;
      running_.pop();
      load_ = running_.empty() ? 0 : load_ - model_.ops[op].share();
      end(op, now_);
    } else if (next == has_room) {
      const Index op = waiting_.front();
      waiting_.pop_front();
      start_on_sms(op);
    } else {
      const Index op = ready_.top().second;
      ready_.pop();
      if (model_.ops[op].is_transfer()) {
        transfer(op);
      } else {
        clock_ >= room_for(op) ? start_on_sms(op) : waiting_.push_back(op);
      }
    }
    return true;
  }

  void start_on_sms(Index op) {
    running_.emplace(clock_ + scenario_.lengths[op], op);
    load_ += model_.ops[op].share();
    if (model_.ops[op].is_wide()) full_until_ = std::max(full_until_, clock_ + scenario_.lengths[op]);
    start(op, now_);
  }

  // One copy at a time each way. Copies that overlapped in the trace did not share an engine.
  void transfer(Index number) {
    const Op& op = model_.ops[number];
    Engine& engine = engines_[op.recorded->direction == Operation::Direction::upload ? 0 : 1];
    const Op* last = engine.last != none ? &model_.ops[engine.last] : nullptr;
    const bool overlapped = last != nullptr && last->start() < op.end() && op.start() < last->end();
    const Us begins = overlapped ? now_ : std::max(now_, engine.free_at);
    const Us ends = begins + scenario_.lengths[number];
    if (ends >= engine.free_at) engine = {ends, number};
    start(number, begins);
    end(number, ends);
  }

  void start(Index op, Us time) {
    if (model_.focus.contains(op)) first_start_ = std::min(first_start_, time);
    reach(Model::start_of(op), time);
  }

  void end(Index op, Us time) {
    ++ended_;
    if (model_.focus.contains(op)) last_end_ = std::max(last_end_, time);
    const Node done = Model::done_of(op);
    pass_on(done, time, true);
    times_[done] = std::max(times_[done], time);
    if (--unmet_[done] == 0) reach(done, times_[done]);
  }

  void reach(Node first, Us time) {
    times_[first] = time;
    for (reached_.push_back(first); !reached_.empty();) {
      const Node node = reached_.back();
      reached_.pop_back();
      pass_on(node, times_[node], false);
    }
  }

  // Data is there at an operation's own end, even if some before it on its stream are still running.
  void pass_on(Node node, Us time, bool is_an_end) {
    for (std::uint32_t place = replay_.first_out_[node]; place < replay_.first_out_[node + 1]; ++place) {
      const std::uint32_t edge = replay_.out_[place];
      const bool is_for_an_end = model_.ties[edge] == Tie::data && node % 2 == 1;
      if (scenario_.delays[edge] < 0 || is_for_an_end != is_an_end) continue;
      const Node to = model_.edges[edge].to;
      times_[to] = std::max(times_[to], time + scenario_.delays[edge]);
      if (--unmet_[to] != 0) continue;
      const bool is_an_ops_start = to < model_.call_start(0) && to % 2 == 0;
      is_an_ops_start ? ready_.emplace(times_[to], to / 2) : reached_.push_back(to);
    }
  }

  struct Engine {
    Us free_at = 0;
    Index last = none;
  };

  const Replay& replay_;
  const Model& model_;
  const Scenario& scenario_;
  std::vector<Us> times_;
  std::vector<std::uint32_t> unmet_;
  std::vector<Node> reached_;
  Soonest ready_;
  Soonest running_;  // by their ends on the kernels' clock
  std::deque<Index> waiting_;
  std::array<Engine, 2> engines_;
  Us now_ = 0;
  Us clock_ = 0;
  Us full_until_ = 0;
  double load_ = 0;
  std::size_t ended_ = 0;
  Us first_start_ = never;
  Us last_end_ = 0;
};

Replay::Replay(const Model& model)
    : model_(model),
      first_out_(model.call_start(static_cast<Index>(model.calls.size())) + 1),
      out_(model.edges.size()) {
  for (const Edge& edge : model.edges) ++first_out_[edge.from];
  std::partial_sum(first_out_.begin(), first_out_.end(), first_out_.begin());
  for (auto edge = static_cast<std::uint32_t>(model.edges.size()); edge-- > 0;)
    out_[--first_out_[model.edges[edge].from]] = edge;
}

std::optional<Us> Replay::span(const Scenario& scenario) const { return Run(*this, scenario).span(); }

}  // namespace abreast::detail::explain
