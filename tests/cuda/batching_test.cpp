// On a GPU, a batch gives the same bits as its members launched one by one.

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
    std::string why_not_batched;
  };

  // Launches of equal grids find their member one way, and of mixed grids another.
  Result run(const corpus::Entry& entry, bool equal_grids, bool as_plan) {
    constexpr std::size_t members = 150;
    const Kernel kernel =
        runtime().kernel(Source{std::string(corpus::source_text(entry.file)), std::string(entry.file)},
                         std::string(entry.kernel));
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
        EXPECT_EQ(together.ran.batched_launches, 150) << together.why_not_batched;
      } else {
        EXPECT_EQ(together.ran.launches, 150);
        EXPECT_THAT(together.why_not_batched, HasSubstr(std::string(entry.outcome)));
      }
      ++expected;
    }
  }
}

}  // namespace
}  // namespace abreast::testing
