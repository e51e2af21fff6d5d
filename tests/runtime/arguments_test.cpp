#include <limits>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

template <class Call>
std::string refusal_of(const Call& call) {
  return message_of<ArgumentError>(call);
}

TEST_P(RuntimeTest, WrongArgumentsAreRefusedAndLoseNothing) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1).front();
  const auto launch = add[{1, 4}];
  const Concurrent scope;
  launch(data, 1);

  EXPECT_EQ(refusal_of([&] { launch(data); }), "add: takes 2 arguments (int*, int), but was given 1.");
  EXPECT_EQ(refusal_of([&] { launch(runtime().empty<double>(4), 1); }),
            "add: argument 1 is a float64 array, but the kernel takes int*. Pass an int32 array.");
  EXPECT_THAT(refusal_of([&] { launch(data.as<unsigned>(), 1); }), HasSubstr("is a uint32 array"));
  EXPECT_EQ(refusal_of([&] { launch(data, 1.5); }),
            "add: argument 2 is the float64 1.5, but the kernel takes int. Pass an integer.");
  EXPECT_THAT(refusal_of([&] { launch(data, 1LL << 40); }),
              HasSubstr("1099511627776, but the kernel takes int. It does not fit"));
  EXPECT_THAT(refusal_of([&] { launch(3, 1); }), HasSubstr("argument 1 is the int32 3"));
  EXPECT_THAT(refusal_of([&] { launch(data, data); }), HasSubstr("argument 2 is an int32 array"));
  EXPECT_THAT(refusal_of([&] { launch(data, Dim3{}); }), HasSubstr("argument 2 is a 12-byte struct"));
  EXPECT_THAT(refusal_of([&] { launch(static_cast<const int*>(data.data()), 1); }),
              HasSubstr("points to const"));
  EXPECT_THAT(refusal_of([&] { kernel("mix_spans")[{1, 1}](Dim3{}, 0, 0); }),
              HasSubstr("Pass a value of 24 bytes"));
  EXPECT_THAT(refusal_of([&] { runtime().kernel(suite_source(), {.name = "add", .reads = {1}}); }),
              HasSubstr("not a pointer"));

  launch(data, 1);
  EXPECT_THAT(data.to_vector(), Each(2));
}

TEST_P(RuntimeTest, BadShapesAreRefused) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1).front();
  EXPECT_THAT(refusal_of([&] { add[{1, 1025}](data, 1); }),
              HasSubstr("a block of (1025, 1, 1) is too large"));
  EXPECT_THAT(refusal_of([&] { add[{1, {32, 32, 2}}](data, 1); }), HasSubstr("at most 1024 threads"));
  EXPECT_THAT(refusal_of([&] { add[{1, {1, 1, 65}}](data, 1); }), HasSubstr("too large"));
  EXPECT_THAT(refusal_of([&] { kernel("bounded")[{1, 65}](data); }), HasSubstr("at most 64 threads"));
  EXPECT_THAT(refusal_of([&] { add[{0, 1}](data, 1); }), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of([&] { add[{{1, 65536}, 1}](data, 1); }),
              HasSubstr("a grid of (1, 65536, 1) is too large"));
  EXPECT_THAT(refusal_of([&] { add[{-1, 1}](data, 1); }), HasSubstr("-1 cannot be the size"));
  EXPECT_THAT(refusal_of([&] { add[{1, 1, std::size_t{1} << 32}](data, 1); }),
              HasSubstr("dynamic shared memory"));
  EXPECT_EQ(ran().launches, 0);
}

TEST_P(RuntimeTest, NumbersConvertIfTheyFit) {
  const auto out = runtime().empty<double>(6);
  const auto store = kernel("store_numbers")[{1, 1}];
  store(out, -128L, 65535, std::int16_t{-7}, 0.5, 3U, 1);
  EXPECT_THAT(out.to_vector(), ElementsAre(-128, 65535, -7, 0.5, 3, 1));

  const auto fits = [&](auto a, auto b, auto c, auto d, auto f) {
    return refusal_of([&] { store(out, a, b, c, d, 0.0, f); }).find("does not fit") == std::string::npos;
  };
  EXPECT_TRUE(
      fits(127, 0, std::numeric_limits<long long>::min(), std::numeric_limits<double>::infinity(), false));
  EXPECT_FALSE(fits(128, 0, 0, 0, 0));
  EXPECT_FALSE(fits(-129, 0, 0, 0, 0));
  EXPECT_FALSE(fits(0, -1, 0, 0, 0));
  EXPECT_FALSE(fits(0, 65536, 0, 0, 0));
  EXPECT_FALSE(fits(0, 0, 1ULL << 63, 0, 0));
  EXPECT_FALSE(fits(0, 0, 0, 1e39, 0));
  EXPECT_FALSE(fits(0, 0, 0, 0, 2));
}

TEST_P(RuntimeTest, AnArrayOfNumbersServesAVectorPointerIfItIsAligned) {
  const auto in = runtime().array<float>({0, 1, 2, 3, 4, 5, 6, 7});
  const auto out = runtime().empty<float>(2);
  const Kernel first_of_four = kernel("first_of_four");
  first_of_four[{1, 2}](out, in);
  EXPECT_THAT(out.to_vector(), ElementsAre(0, 4));
  EXPECT_THAT(refusal_of([&] { first_of_four[{1, 1}](out, in.slice(1, 5)); }),
              HasSubstr("multiple of 16 bytes"));
}

TEST_P(RuntimeTest, MemoryOfAnotherRuntimeIsRefused) {
  const auto elsewhere = Runtime("cpu").zeros<int>(4);
  EXPECT_THAT(refusal_of([&] { kernel("add")[{1, 4}](elsewhere, 1); }),
              HasSubstr("argument 1 is on cpu, but the task runs on"));
  EXPECT_THAT(refusal_of([&] { copy(zeroed(1)[0], elsewhere); }), HasSubstr("the source is on cpu"));
  if (GetParam() == "cpu") return;
  std::vector<int> on_host(4);
  EXPECT_THAT(refusal_of([&] { kernel("add")[{1, 4}](on_host.data(), 1); }), HasSubstr("cannot reach"));
  EXPECT_THAT(refusal_of([&] { runtime().asarray(on_host.data(), 4); }), HasSubstr("cannot reach"));
}

}  // namespace
}  // namespace abreast::testing
