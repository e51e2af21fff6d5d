#include "explain/host_waits.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

namespace abreast::detail::explain {
namespace {

constexpr Us usual_wake_up = 3;
constexpr Us shortest_polling_wait = 100;

class HostWaits {
 public:
  HostWaits(Model& model, const LaunchOrder& launches) : model_(model), launches_(launches) {}

  void add_all() {
    for (Index call = 0; call < model_.calls.size(); ++call) {
      add_gap(call);
      awaited_.clear();
      find_awaited(call);
      add_waits(call);
      for (const Index op : launches_.launched_by(call)) {
        last_launched_[model_.thread_of(model_.calls[call])] = op;
        process_of(call).last_launch = call;
        for (std::set<Index>& streams : process_of(call).unsynchronised)
          streams.insert(model_.ops[op].stream());
      }
    }
  }

 private:
  struct Process {
    Index last_launch = none;
    // Streams used since the last wait for the whole device, and since the last free. A replay may drop
    // either.
    std::array<std::set<Index>, 2> unsynchronised;
  };

  Process& process_of(Index call) {
    return processes_[model_.trace->threads[model_.thread_of(model_.calls[call])].process];
  }

  // Threads hand work to each other unseen, as PyTorch's do for a backward pass. So a call comes after the
  // process's last launch, from whichever thread.
  void add_gap(Index number) {
    HostCall& call = model_.calls[number];
    const Index launch = process_of(number).last_launch;
    const bool follows_another_thread =
        launch != none && model_.calls[launch].end <= call.start &&
        (call.previous == none || model_.calls[launch].end > model_.calls[call.previous].end);
    if (follows_another_thread) {
      if (call.previous != none)
        model_.link(model_.call_end(call.previous), model_.call_start(number), 0, Tie::order);
      call.previous = launch;
    }
    if (call.previous != none)
      model_.link(model_.call_end(call.previous), model_.call_start(number),
                  call.start - model_.calls[call.previous].end, Tie::gap);
  }

  void find_awaited(Index number) {
    HostCall& call = model_.calls[number];
    const auto found = model_.trace->waits.find(call.recorded);
    const trace::WaitRecord record = found != model_.trace->waits.end() ? found->second : trace::WaitRecord{};
    switch (call.kind) {
      case CallKind::wait_for_device:
      case CallKind::free:
        return await_device(number);
      case CallKind::wait_for_stream:
        if (record.stream != none && consider(call, launches_.last_on(record.stream, number))) return;
        [[fallthrough]];
      case CallKind::wait_for_event:
        return guess_awaited(number);
      case CallKind::poll:
        if (const Index op = last_to_end(number);
            op != none && call.duration() > shortest_polling_wait && drains_its_stream(op, number)) {
          call.activity = Activity::waiting;
          consider(call, op);
        }
        return;
      case CallKind::allocate:
      case CallKind::load:
        // These wait for the device only sometimes, and then return soon after it empties.
        if (const Index op = last_to_end(number);
            op != none && drains_its_stream(op, number) &&
            model_.ops[op].end() - call.start > call.end - model_.ops[op].end())
          consider(call, op);
        return;
      default:
        if (call.activity == Activity::launching) return;
        if (call.first_op != none && model_.ops[call.first_op].start() < call.end)
          awaited_.push_back(call.first_op);
    }
  }

  bool drains_its_stream(Index op, Index call) const {
    return launches_.last_on(model_.ops[op].stream(), call) == op;
  }

  // The two clocks may differ a little.
  bool consider(const HostCall& call, Index op) {
    const bool fits =
        op != none && model_.ops[op].start() < call.end && model_.ops[op].done <= call.end + promptly;
    if (fits) awaited_.push_back(op);
    return fits;
  }

  void await_device(Index call) {
    std::set<Index>& streams =
        process_of(call).unsynchronised[model_.calls[call].kind == CallKind::free ? 1 : 0];
    for (const Index stream : streams) consider(model_.calls[call], launches_.last_on(stream, call));
    if (awaited_.size() == streams.size() || streams.size() > most_kept_streams) streams.clear();
  }

  Index last_to_end(Index number) const {
    const HostCall& call = model_.calls[number];
    for (const Index op : launches_.ended_in(call.start, call.end) | std::views::reverse) {
      if (model_.ops[op].call < number) return op;
    }
    return none;
  }

  // Most often a thread waits for what it launched last.
  void guess_awaited(Index number) {
    const HostCall& call = model_.calls[number];
    const auto own = last_launched_.find(model_.thread_of(call));
    const bool own_fits = own != last_launched_.end() && consider(call, own->second);
    if (!own_fits || call.end - model_.ops[own->second].done > 2 * promptly)
      consider(call, last_to_end(number));
  }

  void add_waits(Index number) {
    HostCall& call = model_.calls[number];
    Us cost = call.duration();
    const auto last = std::ranges::max_element(awaited_, {}, [&](Index op) { return model_.ops[op].done; });
    if (last != awaited_.end() && model_.ops[*last].done > call.start) {
      call.waited = *last;
      cost = std::clamp(call.end - model_.ops[*last].done, 0.0, cost);
    }
    model_.link(model_.call_start(number), model_.call_end(number), cost, Tie::cost);
    for (const Index awaited : awaited_) {
      const Op& op = model_.ops[awaited];
      if (op.done > call.end) {
        model_.link(Model::start_of(awaited), model_.call_end(number), call.end - op.start(), Tie::wait);
      } else {
        const Us slack = call.end - op.done;
        model_.link(Model::done_of(awaited), model_.call_end(number),
                    awaited == call.waited ? slack : std::min(slack, usual_wake_up), Tie::wait);
      }
    }
  }

  static constexpr std::size_t most_kept_streams = 64;  // keeps the work linear

  Model& model_;
  const LaunchOrder& launches_;
  std::map<std::int64_t, Process> processes_;
  std::map<Index, Index> last_launched_;  // by thread
  std::vector<Index> awaited_;
};

}  // namespace

void add_host_waits(Model& model, const LaunchOrder& launches) { HostWaits(model, launches).add_all(); }

}  // namespace abreast::detail::explain
