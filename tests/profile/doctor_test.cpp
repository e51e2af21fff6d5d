#include "doctor/doctor.hpp"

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

}  // namespace
}  // namespace abreast::testing
