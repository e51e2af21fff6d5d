#include <gmock/gmock.h>

#include <abreast/abreast.hpp>
#include <iostream>
#include <vector>

#include "generated/quick_start_text.hpp"
#include "generated/readme_text.hpp"

// The snippets state their results with assert.
#undef assert
#define assert(...) EXPECT_TRUE((__VA_ARGS__))

namespace {

namespace ab = abreast;

// What the manual's snippets take as given.
class Docs : public testing::Test {
 protected:
  ab::Kernel add = ab::kernel(
      "__global__ void add(float* to, const float* from, float k) { to[threadIdx.x] += k * "
      "from[threadIdx.x]; }");
  ab::Array<float> x = ab::array<float>({1, 2, 3, 4});
  ab::Array<float> y = ab::zeros<float>(4);
};

#include "generated/snippets.inc"

TEST(Readme, ShowsTheQuickStartExample) {
  EXPECT_THAT(std::string(ab::detail::readme_text),
              testing::HasSubstr(std::string(ab::detail::quick_start_text)));
}

}  // namespace
