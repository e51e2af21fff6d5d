#include "support/test_runtime.hpp"

namespace abreast::testing {

INSTANTIATE_TEST_SUITE_P(On, RuntimeTest, ::testing::Values("cpu", "fake", "cuda"), device_name);
INSTANTIATE_TEST_SUITE_P(On, RealDeviceTest, ::testing::Values("cpu", "cuda"), device_name);

}  // namespace abreast::testing
