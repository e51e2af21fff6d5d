// Two kernels that each fill the GPU, as a tuned plan.

#include <fmt/core.h>

#include <array>
#include <sstream>

#include "dataset.hpp"

namespace ab = abreast;

namespace {

constexpr int tuning_runs = 12;

// Two jobs, each on data of its own.
struct Pair {
  std::array<Job, 2> jobs;
  std::array<ab::Array<unsigned>, 2> data;
  Run count_run;
  Run check;
};

void add_pair(const std::string& row, const std::function<Pair()>& make, bool splits) {
  const auto add_by_hand = [&](const std::string& name, std::array<HandStream::Priority, 2> priorities,
                               bool apart) {
    add_contender(row, name, [=] {
      const Pair pair = make();
      const auto run = [pair, apart,
                        streams = std::array{HandStream(priorities[0]), HandStream(priorities[1])}] {
        for (std::size_t which = 0; which < 2; ++which)
          streams[apart ? which : 0].launch(pair.jobs[which], pair.data[which].data());
        for (const HandStream& stream : streams) stream.wait();
      };
      return Contender{run, pair.count_run, pair.check};
    });
  };
  add_by_hand("in turn", {}, false);
  add_by_hand("two streams", {}, true);
  add_by_hand("two streams, one with priority", {HandStream::plain, HandStream::highest}, true);

  add_contender(row, "abreast tuned plan", [=] {
    const Pair pair = make();
    const auto submit_both = [&] {
      for (std::size_t which = 0; which < 2; ++which) submit(pair.jobs[which], pair.data[which]);
    };
    const ab::Plan plan = ab::record(submit_both, {.tune = true});
    for (int run = 0; run < tuning_runs; ++run) {
      pair.count_run();
      plan.run().wait();
    }
    const std::string text = (std::ostringstream() << plan).str();
    fmt::print(stderr, "{}", text);
    const std::size_t chose = text.find("It chose");
    require(chose != std::string::npos && text.find("SMs for") < chose,
            "tuning did not try splits and settle in 12 runs");
    require(!splits || text.find("SMs for", chose) != std::string::npos, "tuning chose no split");
    return Contender{[plan] { plan.run().wait(); }, pair.count_run, pair.check};
  });
}

// About 3 ms each on an H100.
Pair memory_and_arithmetic() {
  const auto memory =
      std::make_shared<Dataset>(Job{.kernel = KernelName::sweep, .grid = 1 << 18, .block = 256, .salt = 1});
  const auto arithmetic = std::make_shared<Dataset>(Job{.kernel = KernelName::full,
                                                        .grid = 800 * ab::device_info().sms,
                                                        .block = 256,
                                                        .salt = 1,
                                                        .amount = 3000});
  return {{memory->job, arithmetic->job},
          {memory->data, arithmetic->data},
          [=] { memory->count_run(), arithmetic->count_run(); },
          [=] { memory->check(), arithmetic->check(); }};
}

Pair dot_products() {
  constexpr unsigned size = (1U << 28) + 4096;
  const Job job{.kernel = KernelName::dot, .grid = 8 * ab::device_info().sms, .block = 256, .amount = size};
  Pair pair{{job, job}, {}, {}, {}};
  for (auto& data : pair.data) {
    data = ab::zeros<unsigned>(4 + std::size_t{2} * size);
    submit({.kernel = KernelName::sweep, .grid = 2 * (size / 4096), .block = 256, .salt = 3},
           data.slice(4, data.size()))
        .wait();
  }
  const auto expected = std::make_shared<unsigned>();
  pair.count_run = [=] { *expected += 9 * size; };
  pair.check = [expected, both = pair.data] {
    for (const auto& data : both)
      require(data.slice(0, 1).to_vector()[0] == *expected, "a dot product is wrong");
  };
  return pair;
}

}  // namespace

void add_tuning() {
  const std::string unlike = "a memory-bound and an arithmetic-bound kernel";
  add_pair(unlike, memory_and_arithmetic, true);
  add_target(unlike, "abreast tuned plan", Bound::times_faster_than, 1.45, "two streams");
  const std::string alike = "two large dot products";
  add_pair(alike, dot_products, false);
  add_target(alike, "abreast tuned plan", Bound::within_times_of, 1.02, "in turn");
}
