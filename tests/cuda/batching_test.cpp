// On a GPU, a batch or a fusion gives the same bits as its members launched one by one.

#include <algorithm>
#include <random>

#include "kernels/batching/corpus.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

class Batching : public RuntimeTest {
 protected:
  struct Result {
    std::vector<std::uint32_t> bits;
    Counters ran;
    std::string explanation;
  };

  Kernel kernel_of(const corpus::Entry& entry) const {
    return runtime().kernel(Source{std::string(corpus::source_text(entry.file)), std::string(entry.file)},
                            std::string(entry.kernel));
  }

  // Three chains of these kernels, each of which reads what the one before it wrote.
  Result run_chains(std::span<const corpus::Entry* const> entries) {
    constexpr std::size_t chains = 3;
    constexpr std::size_t steps = 6;
    std::vector<float> values(2 * chains * corpus::elements);
    std::mt19937 random(7);
    for (float& value : values) value = std::uniform_real_distribution(-4.0F, 4.0F)(random);
    const auto all = runtime().array(values);
    const auto part = [&](std::size_t which) {
      return all.slice(which * corpus::elements, (which + 1) * corpus::elements);
    };
    const Plan plan = record([&] {
      for (std::size_t launched = 0; launched < chains * steps; ++launched) {
        const std::size_t chain = launched / steps;
        const corpus::Entry& entry = *entries[(launched + chain) % entries.size()];
        const auto in = part(2 * chain + launched % 2);
        const auto out = part(2 * chain + 1 - launched % 2);
        const auto launch = kernel_of(
            entry)[{.grid = 1, .block = entry.block, .shared_bytes = entry.shared_bytes, .writes = {out}}];
        entry.takes_coefficients ? launch(read(in), out, corpus::elements, corpus::Coefficients())
                                 : launch(read(in), out, corpus::elements);
      }
    });
    plan.run().wait();
    copy(all, values);
    ran();
    plan.run();
    return {all.as<std::uint32_t>().to_vector(), ran(), text_of(plan)};
  }

  // Launches of equal grids find their member one way, and of mixed grids another.
  Result run(const corpus::Entry& entry, bool equal_grids, bool as_plan) {
    constexpr std::size_t members = 150;
    const Kernel kernel = kernel_of(entry);
    std::mt19937 random(7);
    std::vector<float> values(members * corpus::elements);
    for (float& value : values) value = std::uniform_real_distribution(-4.0F, 4.0F)(random);
    const auto in = runtime().array(values);
    const auto out = runtime().zeros<float>(values.size());
    runtime().wait();

    const auto submit = [&] {
      const Concurrent scope;
      for (std::size_t member = 0; member < members; ++member) {
        Dim3 grid = entry.any_grid ? Dim3(1 + random() % 5, 1 + random() % 4, 1 + random() % 3)
                                   : Dim3(1 + random() % corpus::most_blocks);
        if (equal_grids) grid = entry.any_grid && member % 2 == 0 ? Dim3(2, 3, 2) : Dim3(12);
        const auto part = [&](const Array<float>& all) {
          return all.slice(member * corpus::elements, (member + 1) * corpus::elements);
        };
        const auto launch = kernel[{
            .grid = grid, .block = entry.block, .shared_bytes = entry.shared_bytes, .writes = {part(out)}}];
        const corpus::Coefficients coefficients{.offset = static_cast<double>(member)};
        entry.takes_coefficients ? launch(read(part(in)), part(out), corpus::elements, coefficients)
                                 : launch(read(part(in)), part(out), corpus::elements);
      }
    };
    ran();
    as_plan ? static_cast<void>(record(submit).run()) : submit();
    return {out.as<std::uint32_t>().to_vector(), ran(), kernel.why_not_batched()};
  }
};

INSTANTIATE_TEST_SUITE_P(On, Batching, ::testing::Values("cuda"), device_name);

TEST_P(Batching, EqualsUnbatchedBitForBit) {
  static_assert(corpus::entries.size() >= 20);
  for (const bool equal_grids : {false, true}) {
    restart({.batching = detail::Batching::never});
    std::vector<Result> alone;
    alone.reserve(corpus::entries.size());
    for (const corpus::Entry& entry : corpus::entries) alone.push_back(run(entry, equal_grids, false));

    restart({.batching = detail::Batching::always});
    for (auto expected = alone.begin(); const corpus::Entry& entry : corpus::entries) {
      SCOPED_TRACE(std::string(entry.kernel) + (equal_grids ? ", equal grids, as a plan" : ", mixed grids"));
      const Result together = run(entry, equal_grids, equal_grids);
      EXPECT_EQ(expected->ran.launches, 150);
      EXPECT_TRUE(std::ranges::any_of(expected->bits, [](std::uint32_t bits) { return bits != 0; }));
      EXPECT_TRUE(together.bits == expected->bits);
      if (entry.outcome == corpus::batches) {
        EXPECT_EQ(together.ran.batched_launches, 150) << together.explanation;
      } else {
        EXPECT_EQ(together.ran.launches, 150);
        EXPECT_THAT(together.explanation, HasSubstr(std::string(entry.outcome)));
      }
      ++expected;
    }
  }
}

TEST_P(Batching, FusedChainsEqualUnfusedBitForBit) {
  std::vector<const corpus::Entry*> batching;
  for (const corpus::Entry& entry : corpus::entries) {
    if (entry.outcome == corpus::batches) batching.push_back(&entry);
  }
  std::vector<std::vector<const corpus::Entry*>> cases;
  cases.reserve(batching.size() + 25);
  for (const corpus::Entry* entry : batching) cases.push_back({entry});
  for (std::mt19937 random(3); cases.size() < batching.size() + 25;)
    std::ranges::sample(batching, std::back_inserter(cases.emplace_back()), 3, random);

  restart({.batching = detail::Batching::never});
  std::vector<Result> unfused;
  unfused.reserve(cases.size());
  for (const auto& entries : cases) unfused.push_back(run_chains(entries));

  restart({.fusing = detail::Fusing::always});
  std::uint64_t fused_with_others = 0;
  for (auto expected = unfused.begin(); const auto& entries : cases) {
    const Result fused = run_chains(entries);
    EXPECT_TRUE(fused.bits == expected++->bits) << fused.explanation;
    if (entries.size() != 1) {
      fused_with_others += fused.ran.fused_launches;
    } else if (entries[0]->why_not_fused.empty()) {
      EXPECT_EQ(fused.ran.fused_launches, 18) << fused.explanation;
    } else {
      EXPECT_THAT(fused.explanation, HasSubstr(std::string(entries[0]->why_not_fused)));
    }
  }
  EXPECT_GT(fused_with_others, 200);
}

TEST_P(Batching, ATwinAndAFusionShareTheOriginalsVariables) {
  restart({.batching = detail::Batching::always, .fusing = detail::Fusing::always});
  const char* source = R"(
      __constant__ int step;
      __device__ int total;
      __global__ void count() { total += step; }
      __global__ void set(int* to, int value) { *to = value; }
      __global__ void report(int* to) { *to = total + step; })";
  const auto kernels = runtime().kernels(source, {"count", "set", "report"});
  const auto step = kernels[0].symbol<int>("step");
  const auto seen = runtime().zeros<int>(8);
  const Plan counting = record([&] {
    for (int value = 1; value <= 4; ++value) {
      kernels[1][{1, 1}](step, value);
      kernels[0][{1, 1}]();
    }
  });
  counting.run();
  runtime().wait();
  {
    const Concurrent scope;
    for (std::size_t which = 0; which < 8; ++which) kernels[2][{1, 1}](seen.slice(which, which + 1));
  }
  EXPECT_THAT(seen.to_vector(), Each(14));
  const Counters counted = ran();
  EXPECT_EQ(counted.fused_launches, 8);
  EXPECT_EQ(counted.batched_launches, 16);
}

}  // namespace
}  // namespace abreast::testing
