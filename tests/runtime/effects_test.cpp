// What a kernel's PTX shows decides its dependencies.

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

class WithPtx : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    if (!IsSkipped()) restart({.batching = detail::Batching::always});
  }

  // Launches of one kernel that are independent become one.
  template <class Launch>
  std::uint64_t launches_for_eight(const Launch& launch) {
    runtime().wait();
    ran();
    {
      const Concurrent scope;
      for (std::size_t number = 0; number < 8; ++number) launch(number);
    }
    runtime().wait();
    const Counters counted = ran();
    return counted.launches + counted.batches;
  }
};

TEST_P(WithPtx, AWriteThroughConstIsOrdered) {
  const auto data = zeroed(1);
  EXPECT_EQ(launches_for_eight([&](auto) { kernel("add_through_const")[{1, 4}](data[0]); }), 8);
  EXPECT_THAT(data[0].to_vector(), Each(8));
}

TEST_P(WithPtx, AnIntegerThatIsAnAddressIsOrdered) {
  const auto data = zeroed(8);
  const auto add_at = [&](std::size_t number) {
    kernel("add_at")[{1, 4}](reinterpret_cast<std::uintptr_t>(data[number].data()));
  };
  EXPECT_EQ(launches_for_eight([&](auto) { add_at(0); }), 8);
  EXPECT_EQ(launches_for_eight(add_at), 1);
  EXPECT_THAT(data[0].to_vector(), Each(9));
}

TEST_P(WithPtx, APointerInAnArrayOfStructsMayLeadAnywhere) {
  struct Link {
    int* to;
  };
  const auto data = zeroed(8);
  std::vector<Array<Link>> links;
  links.reserve(data.size());
  for (const auto& each : data) links.push_back(runtime().array(std::vector{Link{each.data()}}));
  const Kernel add = kernel("add_by_link");
  EXPECT_EQ(launches_for_eight([&](auto) { add[{1, 4}](links[0]); }), 8);
  EXPECT_EQ(
      launches_for_eight([&](auto at) { add[{.grid = 1, .block = 4, .writes = {data[at]}}](links[at]); }), 1);
  EXPECT_THAT(data[0].to_vector(), Each(9));
}

TEST_P(WithPtx, AStructOfNumbersAndATableThatIsOnlyReadOrderNothing) {
  struct Line {
    int slope;
    int offset;
    long long stride;
  };
  const auto data = zeroed(2);
  const Kernel add_line = kernel("add_line");
  const Plan plan = record([&] {
    for (const auto& each : data) add_line[{1, 4}](each, Line{2, 1, 1});
  });
  EXPECT_THAT(text_of(plan), HasSubstr("a batch of 2"));
  plan.run();
  EXPECT_THAT(data[1].to_vector(), ElementsAre(3, 5, 7, 9));
}

TEST_P(WithPtx, AMarkOverrulesADoubtButNotAWrite) {
  const auto data = zeroed(9);
  const Kernel either = kernel("add_to_either");
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(launches_for_eight([&](auto at) { either[{1, 4}](data[at], data[8], true); }), 8);
  EXPECT_EQ(launches_for_eight([&](auto at) { either[{1, 4}](data[at], read(data[8]), true); }), 1);
  EXPECT_EQ(launches_for_eight([&](auto) { kernel("add")[{1, 4}](read(data[8]), 1); }), 8);
  EXPECT_EQ(
      ::testing::internal::GetCapturedStderr(),
      "abreast: add: argument 1 is marked as only read, but the kernel writes there. It counts as written. "
      "Remove the mark.\n");
  EXPECT_THAT(data[8].to_vector(), Each(8));
}

INSTANTIATE_TEST_SUITE_P(On, WithPtx, ::testing::Values("fake", "cuda"), device_name);

}  // namespace
}  // namespace abreast::testing
