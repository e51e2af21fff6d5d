#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "passes/passes.hpp"
#include "text.hpp"

namespace abreast::detail {
namespace {

Program fused(std::string_view text) { return run_passes(into_a_fused_graph, parse(text), {.sms = 132}); }

std::string steps_of(std::string_view text) {
  const std::string whole = text_of(fused(text));
  return whole.substr(whole.find("step of"));
}

TEST(FusePass, IndependentChainsOfAnyKernelsAndBlocksShareAStep) {
  EXPECT_EQ(steps_of(R"(
      0: copy
      1: a[1,32] after 0
      2: b[1,8x8] after 0
      3: b[1,64] after 1 after 0
      4: a[1,32] untimed after 2
      5: a[1,32] after 1 after 3
      6: copy after 4)"),
            tidy(R"(
      step of 0 at 0.1
      step of 1 3 5 2 4 fused as 3+2 at 0.2
      step of 6 at 0.3)"));
}

TEST(FusePass, AChainEndsAtWhatItCannotRunOrWouldWaitFor) {
  for (const std::string_view next :
       {"a[2,32]", "plain[1,32]", "a[1,32] takes 50", "a[1,32] urgent", "a[1,32] whole", "a[1,32] after 0",
        "meets[1,16]", "a[1,1x64]", "copy"}) {
    const Program program =
        fused(fmt::format("0: copy\n1: a[1,32]\n2: a[1,32] after 1\n3: {} after 2", next));
    EXPECT_EQ(program[1].step, program[2].step) << next;
    EXPECT_NE(program[2].step, program[3].step) << next;
  }
}

TEST(FusePass, AKernelWithABarrierSetsTheBlock) {
  const Program program = fused("0: meets[1,64]\n1: a[1,32] after 0\n2: a[1,128] after 1");
  EXPECT_EQ(program.steps.fusions.at(0).block(), Dim3(64));
  EXPECT_EQ(program.steps.groups.size(), 2);
}

TEST(FusePass, AForkIsStillBatched) {
  EXPECT_EQ(steps_of("0: a[1,32]\n1: a[1,32] after 0\n2: a[1,32] after 0\n3: a[1,32] after 0"), tidy(R"(
      step of 0 1 fused as 2 at 0.1
      step of 2 3 at 0.2)"));
}

TEST(FusePass, EveryEdgeOfARandomProgramIsKeptAndEveryTableFits) {
  std::mt19937 random(1);
  std::size_t launches_fused = 0;
  for (int round = 0; round < 200; ++round) {
    std::string text;
    for (unsigned node = 0, stride = 1 + random() % 5; node < 200; ++node) {
      text += fmt::format("{}: {}", node,
                          std::array{"large[1,32]", "a[1,64]", "meets[1,32]",
                                     "a[2,32]"}[random() % 16 == 0 ? random() % 4 : 0]);
      if (node >= stride) text += fmt::format(" after {}", node - stride);
      text += node != 0 && random() % (round + 1) == 0 ? fmt::format(" after {}\n", random() % node) : "\n";
    }
    const Program program = fused(text);
    const Steps& steps = program.steps;
    ASSERT_EQ(steps.order.size(), program.size());
    std::vector<const Launch*> room;
    for (std::uint32_t step = 0; step < steps.groups.size(); ++step) {
      const Group& group = steps.groups[step];
      std::vector<std::uint32_t> sizes(group.members.size, 1);
      if (const Step made = program.step(step, room);
          is<Batch>(made.work) && group.verdict == Verdict::fused) {
        const auto& batch = std::get<Batch>(made.work);
        sizes.assign(batch.chain_sizes.begin(), batch.chain_sizes.end());
        ASSERT_LE(batch.members.size(), batch.fusion->layout().capacity(sizes.size()));
        launches_fused += batch.members.size();
      }
      for (auto members = group.members.of(steps.order); const std::uint32_t size : sizes) {
        for (std::uint32_t place = 0; place < size; ++place) {
          for (const Edge edge : program.follows(program[members[place]]))
            ASSERT_TRUE(program[edge.node].step < step ||
                        std::ranges::count(members.first(place), edge.node) == 1)
                << text;
        }
        members = members.subspan(size);
      }
    }
  }
  EXPECT_GT(launches_fused, 20'000);
}

}  // namespace
}  // namespace abreast::detail
