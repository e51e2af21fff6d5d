// How long a small kernel takes, from its launch to its end, beside a big one.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "dataset.hpp"

namespace ab = abreast;

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t wanted_samples = 1000;
constexpr int max_rounds = 100;
constexpr auto between_samples = std::chrono::microseconds(150);

struct Big {
  std::string name;
  unsigned blocks_an_sm = 0;  // 8 run at once
  unsigned rounds = 0;
};

enum class How { plain_stream, priority_stream, urgent, reserved };

struct Latency {
  double median = 0;
  double p99 = 0;
};

class Scene {
 public:
  Scene(const Big& big, std::size_t chains)
      : big_({.kernel = KernelName::full,
              .grid = big.blocks_an_sm * ab::device_info().sms,
              .block = 256,
              .salt = 1,
              .amount = big.rounds}),
        chain_streams_(chains) {
    chains_.reserve(chains);
    while (chains_.size() < chains)
      chains_.emplace_back(Job{.kernel = KernelName::stage_0, .block = 64, .salt = 1, .amount = 200});
  }

  /// Samples count only while the big kernel has not ended.
  Latency measure(How how) {
    const bool ours = how >= How::urgent;
    std::optional<ab::Reservation> reservation;
    if (how == How::reserved) reservation = ab::reserve(2);
    require(!reservation || reservation->sms() == 2, "no SMs were reserved");
    const HandStream beside(how == How::priority_stream ? HandStream::highest : HandStream::plain);
    const ab::Counters before = ab::counters();

    std::vector<double> samples{time_small(ours, beside)};
    for (int round = 0; round < max_rounds && samples.size() < wanted_samples; ++round) {
      if (round == 1) samples.clear();  // the first is a warm-up
      const ab::Task big = start(ours);
      for (auto next = Clock::now() + between_samples;; next = Clock::now() + between_samples) {
        while (Clock::now() < next) {
        }
        if (ours ? big.done() : big_stream_.done()) break;
        samples.push_back(time_small(ours, beside));
      }
      ab::wait();
      for (const HandStream& stream : chain_streams_) stream.wait();
    }
    const ab::Counters ran = ab::counters() - before;
    require((ran.launches > samples.size()) == ours && ran.batches + ran.replays == 0,
            "a latency took another path");
    big_.check();
    small_.check();
    for (const Dataset& chain : chains_) chain.check();
    return summary(std::move(samples));
  }

  Latency on_an_idle_gpu() {
    const HandStream stream;
    std::vector<double> samples(wanted_samples);
    for (double& sample : samples) sample = time_small(false, stream);
    return summary(std::move(samples));
  }

 private:
  static Latency summary(std::vector<double> samples) {
    std::ranges::sort(samples);
    return {samples[samples.size() / 2], samples[samples.size() * 99 / 100]};
  }

  // The chains come outside a scope, which is the hard case: as a graph they would use no queues.
  ab::Task start(bool ours) {
    ab::Task big;
    ours ? static_cast<void>(big = big_.submit()) : big_.launch_on(big_stream_);
    for (int step = 0; step < 4; ++step) {
      for (std::size_t chain = 0; chain < chains_.size(); ++chain)
        ours ? static_cast<void>(chains_[chain].submit()) : chains_[chain].launch_on(chain_streams_[chain]);
    }
    return big;
  }

  double time_small(bool ours, const HandStream& stream) {
    const auto start = Clock::now();
    if (ours) {
      const ab::Urgent urgent;
      small_.submit().wait();
    } else {
      small_.launch_on(stream);
      stream.wait();
    }
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  }

  Dataset big_;
  Dataset small_{{.block = 256, .salt = 1}};
  std::vector<Dataset> chains_;
  HandStream big_stream_;
  std::vector<HandStream> chain_streams_;
};

}  // namespace

void report_latencies() {
  const std::vector<Big> bigs{
      {"short blocks", 2400, 2000}, {"long blocks", 80, 60'000}, {"one wave", 8, 600'000}};
  const Latency idle = Scene(bigs.back(), 0).on_an_idle_gpu();
  fmt::print("\nA small kernel's latency in us, median / p99. On an idle GPU, by hand: {:.1f} / {:.1f}\n",
             idle.median, idle.p99);
  fmt::print(
      "\n| beside | plain stream | priority stream | urgent | urgent, 2 SMs reserved "
      "|\n|---|--:|--:|--:|--:|\n");
  for (const std::size_t chains : {0, 32}) {
    for (const Big& big : bigs) {
      Scene scene(big, chains);
      const std::string row = big.name + (chains != 0 ? " and 32 chains" : "");
      std::vector<Latency> found;
      fmt::print("| {} |", row);
      for (const How how : {How::plain_stream, How::priority_stream, How::urgent, How::reserved}) {
        found.push_back(scene.measure(how));
        fmt::print(" {:.0f} / {:.0f} |", found.back().median, found.back().p99);
      }
      fmt::print("\n");
      add_measured_target(row, "p99 with SMs reserved", found[3].p99 / idle.median, chains != 0 ? 3 : 2,
                          "the median on an idle GPU");
      if (chains == 0 && &big == &bigs.front())
        add_measured_target(row, "urgent", found[2].median / found[1].median, 1.2, "priority stream");
    }
  }
}

void add_reservation_cost() {
  const std::string row = "a big kernel with short blocks";
  const auto make = [](bool reserves) {
    return [reserves] {
      const auto big = std::make_shared<Dataset>(Job{.kernel = KernelName::full,
                                                     .grid = 2400 * ab::device_info().sms,
                                                     .block = 256,
                                                     .salt = 1,
                                                     .amount = 2000});
      const auto reservation = std::make_shared<std::optional<ab::Reservation>>();
      const auto by_hand = [big, stream = HandStream()] {
        big->launch_on(stream);
        stream.wait();
      };
      return Contender{reserves ? Run([big] { big->submit().wait(); }) : Run(by_hand),
                       [=] {
                         reservation->reset();
                         if (reserves)
                           require(reservation->emplace(ab::reserve(2)).sms() == 2, "no SMs were reserved");
                       },
                       [=] {
                         reservation->reset();
                         big->check();
                       }};
    };
  };
  add_contender(row, "one stream", make(false));
  add_contender(row, "abreast, 2 SMs reserved", make(true));
  add_target(row, "abreast, 2 SMs reserved", Bound::within_times_of, 1.03, "one stream");
}
