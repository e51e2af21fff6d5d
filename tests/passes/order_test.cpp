// The schedule alone, with no device: hazards, batches and lanes together must order every conflict.

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "passes/lanes.hpp"
#include "passes/passes.hpp"
#include "support/property.hpp"
#include "tasks.hpp"
#include "text.hpp"

namespace abreast::detail {
namespace {

using abreast::testing::check_property;
using abreast::testing::Seeds;

constexpr std::uintptr_t space = 160;

void add_random_tasks(Tasks& tasks, std::uint64_t seed, std::array<std::uint32_t, 4>& hints) {
  std::mt19937_64 random(seed);
  const auto random_access = [&]() -> Access {
    const bool writes = random() % 2 == 0;
    if (const std::size_t array = random() % 8; array < hints.size()) {
      return {.range = {array * space / 4, (array + 1) * space / 4}, .writes = writes, .hint = &hints[array]};
    }
    const std::uintptr_t begin = random() % space;
    return {.range = {begin, begin + random() % (random() % 2 == 0 ? 4 : space)}, .writes = writes};
  };
  if (random() % 16 == 0) {
    // Enough tasks on one range for Hazards to join them.
    const bool slices = random() % 2 == 0;
    const std::uintptr_t first = random() % space;
    for (std::uintptr_t at = first; at < first + costs::join_above + 4; ++at) {
      tasks.add({slices ? writing(at, at + 1) : reading(first, first + 50)});
    }
    return;
  }
  std::vector<Access> accesses(random() % 4);
  std::ranges::generate(accesses, random_access);
  tasks.add(accesses, random() % 40 == 0);
}

bool conflict(const Tasks::Node& a, const Tasks::Node& b) {
  const auto clashes = [&](const Access& mine) {
    return std::ranges::any_of(b.accesses, [&](const Access& other) {
      return (mine.writes || other.writes) && mine.range.overlaps(other.range);
    });
  };
  return (a.barrier && !b.accesses.empty()) || (b.barrier && !a.accesses.empty()) ||
         std::ranges::any_of(a.accesses, clashes);
}

// Schedules a program window by window, and keeps for each task how far every lane must have got before it
// starts.
class Scheduling {
 public:
  explicit Scheduling(std::uint32_t lane_limit) : pool_{.limit = lane_limit} {}

  void add_window(std::span<const Tasks::Node> window, std::mt19937_64& random) {
    static const Program kinds = parse("0: a[1,32]\n1: b[1,32]\n2: copy");
    Program program;
    std::map<TaskId, std::uint32_t> numbers;
    for (const Tasks::Node& node : window) {
      program.add(kinds[random() % kinds.size()]);
      for (const TaskId earlier : node.follows) {
        if (numbers.contains(earlier)) program.follow({numbers[earlier]});
      }
      numbers.emplace(node.id, numbers.size());
    }
    program = batch(std::move(program), {});
    for (const Group& group : program.steps.groups) {
      add_step(window, group.members.of(program.steps.order));
      if (random() % 8 == 0) finish_step(placed_[random() % placed_.size()]);
    }
  }

  bool ordered(TaskId earlier, TaskId later) const {
    const Mark mark = marks_.at(earlier);
    return starts_after_.at(later)[mark.lane] >= mark.count;
  }

 private:
  using Clock = std::array<std::uint64_t, 8>;

  static void raise(Clock& clock, const Clock& other) {
    std::ranges::transform(clock, other, clock.begin(), std::ranges::max);
  }

  void add_step(std::span<const Tasks::Node> window, std::span<const std::uint32_t> members) {
    Needs needs;
    for (const std::uint32_t member : members) {
      for (const TaskId earlier : window[member].follows) needs.add(marks_.at(earlier), {});
    }
    std::vector<Mark> after;
    const Mark at = lanes_.place(lanes_.choose(needs, 0, pool_).lane, needs, 0, after);

    Clock clock = finished_;
    after.push_back({at.lane, at.count - 1});
    for (const Mark mark : after) raise(clock, ends_[{mark.lane, mark.count}]);
    for (const std::uint32_t member : members) {
      marks_[window[member].id] = at;
      starts_after_[window[member].id] = clock;
    }
    clock[at.lane] = at.count;
    ends_[{at.lane, at.count}] = clock;
    placed_.push_back(at);
  }

  void finish_step(Mark mark) {
    raise(finished_, ends_[{mark.lane, mark.count}]);
    lanes_.reach(mark);
  }

  Lanes::Pool pool_;
  Lanes lanes_;
  Clock finished_{};
  std::vector<Mark> placed_;
  std::map<TaskId, Mark> marks_;
  std::map<TaskId, Clock> starts_after_;
  std::map<std::pair<Lane, std::uint64_t>, Clock> ends_;
};

TEST(Order, EveryHazardIsOrdered) {
  std::size_t hazards = 0;
  std::size_t overlaps = 0;
  check_property(300, 60, [&](const Seeds& seeds) {
    Tasks tasks;
    std::array<std::uint32_t, 4> hints{};
    for (const std::uint64_t seed : seeds) add_random_tasks(tasks, seed, hints);

    std::mt19937_64 random(seeds.size());
    Scheduling schedule(1 + random() % 8);
    for (std::span<const Tasks::Node> rest = tasks.nodes; !rest.empty();) {
      const std::size_t size = std::min<std::size_t>(rest.size(), 1 + random() % 40);
      schedule.add_window(rest.first(size), random);
      rest = rest.subspan(size);
    }

    for (const Tasks::Node& a : tasks.nodes) {
      for (const Tasks::Node& b : tasks.nodes) {
        if (a.id >= b.id) continue;
        const bool ordered = schedule.ordered(a.id, b.id);
        const bool must_be = conflict(a, b);
        if (must_be && !ordered) return false;
        hazards += must_be ? 1 : 0;
        overlaps += ordered ? 0 : 1;
      }
    }
    return true;
  });
  EXPECT_GT(hazards, 10'000);
  EXPECT_GT(overlaps, 10'000);
}

TEST(Order, PartsFollowTheirDependenciesAndCutsStandAlone) {
  check_property(200, 60, [](const Seeds& seeds) {
    Program program;
    for (const std::uint64_t seed : seeds) {
      std::mt19937_64 random(seed);
      const std::uint32_t earlier = program.size();
      program.add({random() % 5 == 0 ? Operation(HostTask{}) : Copy{},
                   random() % 7 == 0 ? Priority::urgent : Priority::ordinary});
      for (auto count = earlier == 0 ? 0 : random() % 3; count != 0; --count)
        program.follow({static_cast<std::uint32_t>(random() % earlier)});
    }
    program = split(lend_urgency(std::move(program), {}), {});
    const auto is_in_order = [&](const Node& node) {
      return std::ranges::all_of(program.follows(node), [&](Edge edge) {
        const Node& earlier = program[edge.node];
        return earlier.part <= node.part &&
               (node.priority == Priority::ordinary || earlier.priority != Priority::ordinary);
      });
    };
    const auto is_of_one_kind = [](const Program& part) {
      return std::ranges::all_of(part.nodes(), [&](const Node& node) {
        return node.priority == part[0].priority && (part.size() == 1 || !is<HostTask>(node.operation));
      });
    };
    return std::ranges::all_of(program.nodes(), is_in_order) &&
           std::ranges::all_of(program.parts(), is_of_one_kind);
  });
}

}  // namespace
}  // namespace abreast::detail
