#include <gtest/gtest.h>

#include <abreast/abreast.hpp>
#include <iostream>
#include <vector>

// The snippets state their results with assert.
#undef assert
#define assert(...) EXPECT_TRUE((__VA_ARGS__))

namespace {

namespace ab = abreast;

// What they take as given.
class Released : public testing::Test {
 protected:
  ab::Kernel add = ab::kernel(
      "__global__ void add(float* to, const float* from, float k) { to[threadIdx.x] += k * "
      "from[threadIdx.x]; }");
  ab::Array<float> x = ab::array<float>({1, 2, 3, 4});
  ab::Array<float> y = ab::zeros<float>(4);
};

#include "generated/released_snippets.inc"

}  // namespace
