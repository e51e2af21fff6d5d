#include "doctor/doctor.hpp"

#include "loader/scratch.hpp"
#include "support/fake_gpu.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

using detail::doctor::Check;
using detail::doctor::Checks;

class DoctorTest : public RuntimeTest {
 protected:
  Check attribute(const std::string& subject) const {
    const Checks checks = detail::doctor::check_attributes(runtime());
    const auto found = std::ranges::find(checks, subject, &Check::subject);
    return found != checks.end() ? *found : Check{};
  }
};
INSTANTIATE_TEST_SUITE_P(On, DoctorTest, ::testing::Values("fake"), device_name);

TEST_P(DoctorTest, GivesTheDriversAnswers) {
  EXPECT_EQ(attribute("priorities").found, "6, from 0 to -5");
  EXPECT_EQ(attribute("concurrent kernels").found, "yes");
  EXPECT_EQ(attribute("SM partitions").found, "yes; the smallest has 2 SMs, and leaves 14");
}

TEST_P(DoctorTest, SaysWhatIsLeftWithoutPartitions) {
  fake().fail_next("cuDevSmResourceSplitByCount", CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_THAT(attribute("SM partitions").found, HasSubstr("no, so urgent work has only its priority"));
}

Check library(const std::string& subject, int driver, bool has_gpu = true) {
  const Checks checks = detail::doctor::check_libraries(driver, has_gpu);
  const auto found = std::ranges::find(checks, subject, &Check::subject);
  return found != checks.end() ? *found : Check{};
}

TEST(DoctorsLibraries, WorkInTheBuild) {
  EXPECT_EQ(library("compiling", 13000).found, "works, also for batches");
  EXPECT_THAT(library("headers", 13000).found, ::testing::EndsWith("/include"));
}

TEST(DoctorsLibraries, NameTheExtraThatFits) {
  const scratch::Folder wheels;
  const scratch::Setting only("ABREAST_CUDA_ROOT", wheels.path().c_str());
  wheels.write("cu13/lib/libnvrtc.so.13", "not a library");
  wheels.write("cu13/lib/libnvJitLink.so.13", "not a library");
  EXPECT_EQ(library("pip's extra", 12080).found, "cuda12 fits this driver");
  EXPECT_EQ(library("pip's extra", 13000).found, "cuda fits this driver");
  for (const char* subject : {"NVRTC", "nvJitLink", "CUPTI", "cuBLAS"}) {
    EXPECT_THAT(library(subject, 12080).fix, HasSubstr(".[cuda12]")) << subject;
    EXPECT_EQ(library(subject, 12080, false).fix, "") << subject;
  }
  EXPECT_THAT(library("NVRTC", 12080).fix, HasSubstr("libnvrtc.so.13 is CUDA 13's"));
  for (const char* subject : {"headers", "compiling", "CUPTI", "cuBLAS"})
    EXPECT_THAT(library(subject, 13000).fix, HasSubstr(".[cuda]")) << subject;
}

}  // namespace
}  // namespace abreast::testing
