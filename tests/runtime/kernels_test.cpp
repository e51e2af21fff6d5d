#include <filesystem>
#include <fstream>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

constexpr const char* with_variables = R"(
__constant__ int factor;
__device__ int total;
namespace sums { __global__ void count(int amount) { total += factor * amount; } }
__global__ void publish(int* out) { *out = total; }
__global__ void unrelated(int* out) { *out = 1; }
template <int extra> __global__ void count_more() { total += extra; }
template <class T> __global__ void set(T* out, T value) { *out = value; })";

TEST_P(RealDeviceTest, KernelsOfOneSourceShareItsVariablesAndAreOrderedByThem) {
  const Kernel count = runtime().kernel(with_variables, "count");
  const Kernel publish = runtime().kernel(with_variables, "publish");
  const auto seen = runtime().zeros<int>(2);
  const Concurrent scope;
  for (int round = 0; round < 2; ++round) {
    copy(publish.symbol<int>("factor"), std::vector{round + 2});
    for (int amount = 1; amount <= 20; ++amount) count[{1, 1}](amount);
    publish[{1, 1}](seen.slice(round, round + 1));
  }
  EXPECT_THAT(seen.to_vector(), ElementsAre(420, 1050));
  EXPECT_THAT(count.symbol<int>("total").to_vector(), ElementsAre(1050));
  EXPECT_EQ(ran().batches, 0);
  EXPECT_EQ(runtime().kernel(with_variables, "unrelated").why_not_batched(), "");
  EXPECT_THAT(message_of<ArgumentError>([&] { count.symbol<int>("nope"); }),
              AllOf(HasSubstr("factor"), HasSubstr("total")));
}

TEST_P(RealDeviceTest, TemplateKernelsShareVariablesOnlyIfLoadedTogether) {
  const auto kernels = runtime().kernels(with_variables, {"count_more<1>", "count_more<2>"});
  for (const Kernel& each : kernels) each[{1, 1}]();
  EXPECT_THAT(kernels[1].symbol<int>("total").to_vector(), ElementsAre(3));
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().kernel(with_variables, "count_more<3>"); }),
              HasSubstr("in one call"));

  const auto out = runtime().empty<double>(1);
  runtime().kernel(with_variables, "set< double >")[{1, 1}](out, 2);
  EXPECT_THAT(out.to_vector(), ElementsAre(2));
}

TEST_P(RealDeviceTest, AWrongNameListsTheKernels) {
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().kernel(with_variables); }),
              AllOf(HasSubstr("several kernels"), HasSubstr("sums::count")));
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().kernel(with_variables, "set"); }),
              AllOf(HasSubstr("publish"), HasSubstr("scale<float>")));
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().kernel(""); }), HasSubstr("no __global__ function"));
}

TEST_P(RealDeviceTest, ACompileErrorGivesTheUsersLineAndLosesNothing) {
  const auto data = zeroed(1).front();
  const Concurrent scope;
  kernel("add")[{1, 4}](data, 1);
  const Source broken{.text = "__global__ void k(int* d) {\n\n  d[0] = missing;\n}", .file_name = "mine.cu"};
  EXPECT_THAT(message_of<CompileError>([&] { runtime().kernel(broken); }),
              AllOf(::testing::ContainsRegex("mine.cu[:(]3"), HasSubstr("missing")));
  EXPECT_THAT(data.to_vector(), Each(1));
}

TEST_P(RealDeviceTest, AFileIsReadAsUsersSaveItWithItsIncludesAndOptions) {
  const std::filesystem::path folder =
      std::filesystem::path(::testing::TempDir()) / ("abreast kernels " + std::to_string(getpid()));
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "base.h") << "#define BASE 40\r\n";
  std::ofstream(folder / "k.cu") << "\xEF\xBB\xBF#include <stdint.h>\r\n#include \"base.h\"\r\n"
                                    "extern \"C\" __global__ void k(int32_t* d) { *d = BASE + MORE; }";
  const auto out = runtime().empty<int>(1);
  runtime().kernel(folder / "k.cu", {.options = {"-DMORE=2"}})[{1, 1}](out);
  EXPECT_THAT(out.to_vector(), ElementsAre(42));
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().kernel(folder); }),
              HasSubstr("Cannot read kernel source"));
  std::filesystem::remove_all(folder);
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().kernel(folder / "k.cu"); }),
              HasSubstr("No such file"));
}

}  // namespace
}  // namespace abreast::testing
