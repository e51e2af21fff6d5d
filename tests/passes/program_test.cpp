#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "program/printing.hpp"
#include "text.hpp"

namespace abreast::detail {
namespace {

constexpr std::string_view example = R"(
    0: a[4x2,32] takes 2.5 delay 300 lent reads 0-8 writes 8-16
    1: host barrier after 0 part 1
    2: b[1,64] whole untimed urgent after 0 after 1 part 2
    3: join after 2 part 2)";

TEST(Program, PrintsAllThatWasRead) { EXPECT_EQ(text_of(parse(example)), tidy(example)); }

TEST(Program, SaysWhyItRunsInTurnOnlyWhereOneChainHasMostTasks) {
  const std::string chain =
      "0: a[1,1]\n1: join after 0\n2: copy after 1\n3: b[1,1] after 2\n4: b[1,1] after 0 after 3\n";
  const std::string beside = "5: a[1,1]\n6: a[1,1]\n7: a[1,1] after 0\n";
  EXPECT_EQ(why_in_turn(parse(chain + beside)), "4 of 7 tasks run in turn. 2 times, b waits.");
  EXPECT_EQ(why_in_turn(parse(chain + beside + "8: a[1,1]")), "");
  EXPECT_EQ(why_in_turn(parse("0: a[1,1]\n1: copy after 0")), "2 of 2 tasks run in turn. Once, copy waits.");
  EXPECT_EQ(why_in_turn(parse("0: a[1,1]")), "");
  EXPECT_EQ(why_in_turn(Program()), "");
}

TEST(Program, IsComparedByValue) {
  const Program program = parse(example);
  Program copy = program;
  EXPECT_EQ(copy, program);
  copy.follow({0});
  EXPECT_NE(copy, program);
  EXPECT_NE(parse("0: a[1,32] reads 0-8"), parse("0: a[1,32] writes 0-8"));
}

TEST(Program, OwnsItsArgumentsAsItGrowsAndWhenItIsCopied) {
  auto launch = std::get<Launch>(parse("0: a[1,32]")[0].operation);
  std::array<std::byte, 12> bytes{};
  launch.arguments = bytes;
  Program program;
  for (int node = 0; node < 100; ++node) {
    bytes.fill(static_cast<std::byte>(node));
    program.add({.operation = launch});
  }
  const Program copy = program;
  EXPECT_FALSE(program.replace(99, launch));
  EXPECT_TRUE(program.replace(7, launch));
  EXPECT_EQ(std::get<Launch>(program[7].operation), launch);
  for (std::uint32_t node = 0; node < 100; ++node)
    EXPECT_EQ(
        std::ranges::count(std::get<Launch>(copy[node].operation).arguments, static_cast<std::byte>(node)),
        12);
}

TEST(Program, ItsPartsKeepOnlyTheirOwnEdges) {
  const std::vector<Program> parts = parse(example).parts();
  ASSERT_EQ(parts.size(), 3);
  EXPECT_EQ(text_of(parts[1]), "0: host barrier\n");
  EXPECT_EQ(text_of(parts[2]), "0: b[1,64] whole untimed urgent\n1: join after 0\n");
}

TEST(Durations, OneOddSampleDoesNotMoveTheEstimate) {
  Durations durations;
  EXPECT_EQ(durations.estimate(), unmeasured);
  for (const float sample : {900.0F, 6.0F, 7.0F, 6.0F, 800.0F}) durations.add(sample);
  EXPECT_EQ(durations.estimate(), 7);
  durations.add(850);
  EXPECT_EQ(durations.estimate(), 800);
}

TEST(Durations, FewStepsAreTimed) {
  Durations durations;
  int timed = 0;
  for (int step = 0; step < 10'000; ++step) timed += durations.sample_due(1) ? 1 : 0;
  EXPECT_EQ(timed, 3 + 4);
}

}  // namespace
}  // namespace abreast::detail
