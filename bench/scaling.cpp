// How the cost of a task changes with the number of tasks and of live arrays.

#include <fmt/core.h>

#include <abreast/abreast.hpp>
#include <memory>

#include "embedded/kernels.hpp"
#include "support/resident_memory.hpp"
#include "table.hpp"

namespace ab = abreast;

namespace {

class Sweep {
 public:
  explicit Sweep(std::size_t count) : arrays_(count) {
    for (auto& array : arrays_) array = ab::zeros<unsigned>(32);
  }

  /// Launches on each array in turn, `rounds` times over, in one scope.
  void run(std::size_t rounds) {
    {
      const ab::Concurrent scope;
      for (std::size_t round = 0; round < rounds; ++round) {
        for (const auto& array : arrays_) tiny_[{1, 32}](array, 1U);
        expected_ = 3 * expected_ + 1;
      }
    }
    ab::wait();
    launches_ += rounds * arrays_.size();
  }

  void check() const {
    require((ab::counters() - start_).batched_launches >= launches_ / 100 * 99, "a sweep was not batched");
    for (std::size_t index = 0; index < arrays_.size(); index += 1 + arrays_.size() / 64) {
      require(arrays_[index].to_vector() == std::vector(32, expected_), "a sweep's answer is wrong");
    }
  }

 private:
  ab::Kernel tiny_ = ab::kernel(embedded::kernels(), "tiny");
  std::vector<ab::Array<unsigned>> arrays_;
  unsigned expected_ = 0;
  std::uint64_t launches_ = 0;
  ab::Counters start_ = ab::counters();
};

void add_sweep(const std::string& row, const std::string& name, std::size_t arrays, std::size_t rounds,
               int repeats = 1) {
  const auto make = [=] {
    const auto sweep = std::make_shared<Sweep>(arrays);
    const auto run = [=] {
      for (int repeat = 0; repeat < repeats; ++repeat) sweep->run(rounds);
    };
    return Contender{.run = run, .after = [sweep] { sweep->check(); }};
  };
  add_contender(row, name, make, Company::alone);
}

}  // namespace

// Contenders in a row run equally many tasks, so their times compare as costs a task.
void add_scaling() {
  const std::string tasks = "640,000 tasks on 64 arrays";
  add_sweep(tasks, "6,400 at a time", 64, 100, 100);
  add_sweep(tasks, "64,000 at a time", 64, 1000, 10);
  add_sweep(tasks, "all at once", 64, 10'000);
  add_target(tasks, "64,000 at a time", Bound::within_times_of, 1.5, "6,400 at a time");
  add_target(tasks, "all at once", Bound::within_times_of, 1.5, "64,000 at a time");

  const std::string arrays = "128,000 tasks";
  for (std::size_t count = 64; count <= 64'000; count *= 10) {
    add_sweep(arrays, fmt::format("on {} arrays", count), count, 128'000 / count);
    if (count == 64) continue;
    add_target(arrays, fmt::format("on {} arrays", count), Bound::within_times_of, 1.5,
               fmt::format("on {} arrays", count / 10));
  }
}

bool report_memory() {
  constexpr double tolerated_mib = 4;
  Sweep sweep(64);
  sweep.run(1'000'000 / 64);
  const double early = ab::testing::resident_mib();
  sweep.run(10'000'000 / 64);
  const double late = ab::testing::resident_mib();
  sweep.check();
  fmt::print("\nResident memory: {:.1f} MiB after 1 million tasks, {:.1f} MiB after 10 million more: {}\n",
             early, late, late - early < tolerated_mib ? "flat" : "MISSED");
  return late - early < tolerated_mib;
}
