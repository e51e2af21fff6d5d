// The promise: any program gives the bytes that running its tasks one at a time gives.

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "support/fake_gpu.hpp"
#include "support/property.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

constexpr std::size_t array_size = 96;
constexpr std::size_t array_count = 3;  // the last is pinned
constexpr std::size_t thread_count = 3;

constexpr unsigned filling_grid = 4;  // stands for more blocks than the device has SMs

using Values = std::vector<unsigned>;
using Fill = std::function<void(Stream, void*, int, std::size_t)>;

struct Slice {
  std::size_t array = 0;
  std::size_t first = 0;
  std::size_t size = 0;

  bool overlaps(Slice other) const {
    return array == other.array && first < other.first + other.size && other.first < first + size;
  }
};

enum class Kind {
  launch,
  launch_by_struct,
  launch_declared,
  launch_by_pointer,
  copy,
  zero,
  upload,
  callback,
  host_task,
  queued_host_task
};

// One task, which writes `out` and may read `in`. They have one size and do not overlap.
struct Operation {
  Kind kind = Kind::launch;
  Slice out;
  Slice in;
  unsigned salt = 0;
  int rounds = 0;
  unsigned grid = 1;
  unsigned block = 1;
  bool urgent = false;
};

void choose_slices(Operation& operation, std::size_t size, std::mt19937_64& random) {
  const auto slice = [&] {
    // Mostly on a coarse grid, so that slices are often equal or apart, and batches form.
    const std::size_t step = random() % 4 == 0 ? 1 : size;
    return Slice{random() % array_count, random() % ((array_size - size) / step + 1) * step, size};
  };
  do {
    operation.out = slice();
    operation.in = slice();
  } while (operation.out.overlaps(operation.in));
}

Operation random_operation(std::mt19937_64& random) {
  Operation operation{.kind = random() % 3 != 0 ? Kind::launch : static_cast<Kind>(random() % 10),
                      .out = {},
                      .in = {},
                      .salt = static_cast<unsigned>(random()),
                      .rounds = random() % 8 == 0 ? 300 : 0,
                      .grid = static_cast<unsigned>(1 + random() % 3),
                      .block = random() % 4 == 0 ? 8U : 32U,
                      .urgent = random() % 8 == 0};
  choose_slices(operation, std::array<std::size_t, 6>{4, 4, 4, 8, 31, array_size}[random() % 6], random);
  return operation;
}

void mix_values(std::span<unsigned> out, std::span<const unsigned> in, unsigned salt, int rounds) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    for (int round = 0; round < rounds; ++round) out[i] = (out[i] ^ (out[i] >> 15)) * 2654435761U + 1;
    out[i] = 31 * out[i] + salt + in[i];
  }
}

// Runs each operation at once, in host memory.
class Model {
 public:
  std::span<unsigned> at(Slice slice) {
    return std::span(arrays_[slice.array]).subspan(slice.first, slice.size);
  }

  void apply(const Operation& operation) {
    const auto out = at(operation.out);
    switch (operation.kind) {
      case Kind::copy:
        return static_cast<void>(std::ranges::copy(at(operation.in), out.begin()));
      case Kind::zero:
        return static_cast<void>(std::ranges::fill(out, 0));
      case Kind::upload:
        return static_cast<void>(
            std::ranges::fill(out, static_cast<unsigned>(operation.rounds) + operation.grid));
      case Kind::callback:
        return static_cast<void>(std::ranges::fill(out, operation.grid * 0x01010101U));
      default:
        return mix_values(out, at(operation.in), operation.salt, operation.rounds);
    }
  }

 private:
  std::vector<Values> arrays_{array_count, Values(array_size)};
};

// Runs a program on a runtime and on the model. Its threads take turns, which gives the tasks one order.
class Player {
 public:
  /// With `controls`, the programs use urgency, reservations and tuning. A kernel is heavy with
  /// `heavy_rounds`.
  Player(Runtime runtime, Fill fill, bool controls, int heavy_rounds = 0)
      : runtime_(runtime), fill_(std::move(fill)), controls_(controls), heavy_rounds_(heavy_rounds) {
    for (std::size_t array = 0; array < array_count; ++array) {
      arrays_.push_back(array + 1 < array_count ? runtime.empty<unsigned>(array_size)
                                                : runtime.pinned<unsigned>(array_size));
      zero(arrays_.back());
    }
  }

  /// Makes most launches ones that can be fused, on few slices.
  Player& with_chains() {
    with_chains_ = true;
    return *this;
  }

  bool play(const Seeds& seeds) {
    {
      std::vector<std::jthread> threads(thread_count);
      for (std::size_t number = 0; std::jthread & thread : threads)
        thread = std::jthread([&, own = number++] { take_turns(seeds, own); });
    }
    for (std::size_t array = 0; array < array_count; ++array) compare({array, 0, array_size});
    return agrees_;
  }

  std::ptrdiff_t plans_that_tried_splits() const {
    return std::ranges::count_if(plans_, [](const Recorded& recorded) {
      return text_of(*recorded.plan).find(" SMs for ") != std::string::npos;
    });
  }

 private:
  using Slot = Param<Array<unsigned>>;
  struct Recorded {
    std::vector<Operation> operations;
    std::vector<std::pair<Slot, Slot>> slots;  // for the first few
    Param<unsigned> salt{0};
    std::optional<Plan> plan;
  };
  struct Spans {
    unsigned* out;
    const unsigned* in;
    int n;
    int m;
  };

  Array<unsigned> at(Slice slice) const {
    return arrays_[slice.array].slice(slice.first, slice.first + slice.size);
  }

  void compare(Slice slice) {
    agrees_ = std::ranges::equal(at(slice).to_vector(), model_.at(slice)) && agrees_;
  }

  void take_turns(const Seeds& seeds, std::size_t own) {
    std::optional<Concurrent> scope;
    for (std::size_t turn = 0; turn < seeds.size(); ++turn) {
      if (seeds[turn] % thread_count != own) continue;
      std::unique_lock lock(mutex_);
      next_turn_.wait(lock, [&] { return turn_ == turn; });
      std::mt19937_64 random(seeds[turn]);
      if (random() % 3 == 0) scope ? scope.reset() : static_cast<void>(scope.emplace());
      const Task task = step(random);
      ++turn_;
      next_turn_.notify_all();
      lock.unlock();
      if (random() % 8 == 0) task.wait();
    }
  }

  Task step(std::mt19937_64& random) {
    const auto choice = random() % 16;
    if (choice == 0) compare(random_operation(random).out);
    if (choice == 1) record_plan(random, false);
    if (choice == 7 && controls_) {
      // Tuning moves on only when a run has ended, and tries splits only for heavy kernels.
      reservation_.reset();
      record_plan(random, true);
      for (int run = 0; run < 8; ++run) run_plan(plans_.back(), random).wait();
    }
    if (choice == 6 && controls_) {
      reservation_.reset();
      if (random() % 3 != 0) reservation_ = runtime_.reserve(2);
    }
    if (choice <= 4 && !plans_.empty()) return run_plan(plans_[random() % plans_.size()], random);

    // Now and then, enough single elements for the runtime to join their tasks.
    const bool fan = choice == 5 && random() % 3 == 0;
    const std::size_t fan_array = random() % array_count;
    Task last;
    for (std::size_t count = fan ? 40 : 1 + random() % 6; count != 0; --count) {
      Operation operation = random_operation(random);
      if (fan)
        operation = {.out = {fan_array, count, 1},
                     .in = {(fan_array + 1) % array_count, 0, 1},
                     .salt = operation.salt};
      model_.apply(operation);
      last = submit(operation, at(operation.out), at(operation.in), param(operation.salt));
    }
    return last;
  }

  void record_plan(std::mt19937_64& random, bool heavy) {
    Recorded& recorded = plans_.emplace_back();
    recorded.plan = record(
        [&] {
          for (auto count = (heavy ? 3 : 1) + random() % 10; count != 0; --count) {
            Operation& operation = recorded.operations.emplace_back(random_operation(random));
            if (heavy && operation.out.size == 4) {
              operation.grid = filling_grid;
              operation.rounds = heavy_rounds_;
            }
            if (with_chains_ && random() % 4 != 0) {
              operation.grid = 1;
              operation.rounds = 0;
              operation.out = {random() % 2, 0, 40};
              operation.in = {random() % 2, 40, 40};
              if (random() % 2 == 0) std::swap(operation.in, operation.out);
            }
            const bool takes_params = operation.kind == Kind::launch || operation.kind >= Kind::copy;
            if (recorded.slots.size() + 1 == recorded.operations.size() && takes_params &&
                random() % 4 != 0) {
              const auto& [out, in] = recorded.slots.emplace_back(at(operation.out), at(operation.in));
              submit(operation, out, in, recorded.salt);
            } else {
              submit(operation, at(operation.out), at(operation.in), recorded.salt);
            }
          }
        },
        {.tune = heavy || (controls_ && random() % 2 == 0)});
  }

  Task run_plan(Recorded& recorded, std::mt19937_64& random) {
    recorded.salt.set(static_cast<unsigned>(random()));
    for (std::size_t index = 0; index < recorded.operations.size(); ++index) {
      Operation& operation = recorded.operations[index];
      operation.salt = recorded.salt.value();
      if (index < recorded.slots.size() && random() % 2 == 0) {
        choose_slices(operation, operation.out.size, random);
        recorded.slots[index].first.set(at(operation.out));
        recorded.slots[index].second.set(at(operation.in));
      }
      model_.apply(operation);
    }
    std::optional<Urgent> urgent;
    if (controls_ && random() % 8 == 0) urgent.emplace();
    return recorded.plan->run();
  }

  static Array<unsigned> now(const Array<unsigned>& array) { return array; }
  static Array<unsigned> now(const Slot& slot) { return slot.value(); }

  template <class Memory>
  Task submit(const Operation& operation, const Memory& out, const Memory& in, const Param<unsigned>& salt) {
    std::optional<Urgent> urgent;
    if (operation.urgent && controls_) urgent.emplace();
    const int size = static_cast<int>(operation.out.size);
    const Spans spans{now(out).data(), now(in).data(), size, size};
    const LaunchOptions shape{
        operation.grid == filling_grid ? runtime_.device_info().sms + 1 : operation.grid, operation.block};
    const auto on_host = [out, in, salt, rounds = operation.rounds] {
      Values values = now(out).to_vector();
      mix_values(values, now(in).to_vector(), salt.value(), rounds);
      copy(out, values);
    };
    const auto fill = [this, out, byte = static_cast<int>(operation.grid)](Stream stream) {
      fill_(stream, now(out).data(), byte, now(out).bytes());
    };

    switch (operation.kind) {
      case Kind::launch:
        return mix_[shape](out, size, in, size, salt, operation.rounds);
      case Kind::launch_by_struct:
        return mix_spans_[shape](spans, salt, operation.rounds);
      case Kind::launch_declared:
        return mix_spans_[{shape.grid, shape.block, 0, {in}, {out}}](spans, salt, operation.rounds);
      case Kind::launch_by_pointer:
        return mix_[shape](spans.out, size, spans.in, size, salt, operation.rounds);
      case Kind::copy:
        return copy(out, in);
      case Kind::zero:
        return zero(out);
      case Kind::upload:
        return copy(out,
                    Values(operation.out.size, static_cast<unsigned>(operation.rounds) + operation.grid));
      case Kind::callback:
        return runtime_.task(
            fill, {.writes = {out}, .capture = operation.block == 8 && !std::is_same_v<Memory, Slot>});
      default:
        return runtime_.host_task(on_host,
                                  {{in, salt}, {out}, operation.kind == Kind::host_task ? Queue() : queue_});
    }
  }

  Runtime runtime_;
  Fill fill_;
  bool controls_;
  int heavy_rounds_;
  bool with_chains_ = false;
  std::optional<Reservation> reservation_;
  Kernel mix_ = runtime_.kernel(suite_source(), "mix");
  Kernel mix_spans_ = runtime_.kernel(suite_source(), "mix_spans");
  Queue queue_ = runtime_.queue();
  std::vector<Array<unsigned>> arrays_;
  std::vector<Recorded> plans_;
  Model model_;
  bool agrees_ = true;
  std::mutex mutex_;
  std::condition_variable next_turn_;
  std::size_t turn_ = 0;
};

TEST_P(RuntimeTest, RandomProgramsGiveTheBytesOfSerialOrder) {
  const Fill fill = [this](auto... arguments) { fill_on(arguments...); };
  const auto plays_right = [&](const Seeds& seeds) { return Player(runtime(), fill, false).play(seeds); };
  for (const auto batching :
       {detail::Batching::automatic, detail::Batching::always, detail::Batching::never}) {
    restart({.batching = batching});
    check_property(60, 80, plays_right);
    const Counters counted = ran();
    EXPECT_GT(counted.replays, 100 / thinning);
    EXPECT_GT(counted.waits, 100 / thinning);
    // The rule itself goes by timings, which a sanitizer inflates.
    if (batching == detail::Batching::automatic) continue;
    EXPECT_EQ(counted.batches > 20 / thinning, batching != detail::Batching::never) << counted.batches;
  }
  restart({.serial = true});
  check_property(10, 30, plays_right);
}

TEST_P(RuntimeTest, RandomProgramsGiveTheSameBytesWhenFused) {
  const Fill fill = [this](auto... arguments) { fill_on(arguments...); };
  restart({.fusing = detail::Fusing::always});
  check_property(
      60, 80, [&](const Seeds& seeds) { return Player(runtime(), fill, false).with_chains().play(seeds); });
  const std::uint64_t fused = ran().fused_launches;
  EXPECT_EQ(fused > 100 / thinning, GetParam() != "cpu") << fused;
}

TEST_P(RuntimeTest, RandomProgramsKeepThePromiseWithUrgencyReservationsAndTuning) {
  const Fill fill = [this](auto... arguments) { fill_on(arguments...); };
  if (GetParam() == "fake") fake().kernel_milliseconds = 1;  // so that tuning splits its SMs
  std::ptrdiff_t splitting = 0;
  check_property(100, 100, [&](const Seeds& seeds) {
    Player player(runtime(), fill, true, GetParam() == "cuda" ? 30'000 : 0);
    const bool agrees = player.play(seeds);
    splitting += player.plans_that_tried_splits();
    return agrees;
  });
  EXPECT_GT(ran().replays, 100 / thinning);
  EXPECT_EQ(splitting > 5 / thinning, GetParam() != "cpu") << splitting;
}

}  // namespace
}  // namespace abreast::testing
