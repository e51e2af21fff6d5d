#include "support/test_runtime.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "cpu/cpu_device.hpp"
#include "cuda/cuda_device.hpp"
#include "embedded/suite.hpp"
#include "front/handles.hpp"
#include "support/fake_gpu.hpp"

namespace abreast::testing {

using namespace detail;

const Source& suite_source() {
  static const Source source = embedded::suite();
  return source;
}

const std::string& why_no_gpu() {
  static const std::string reason = []() -> std::string {
    try {
      // Kept, since a context that is released and retained for each test takes a second each time.
      static const Device* const kept = cuda::open_device(load_driver(), 0).release();
      static_cast<void>(kept);
      return "";
    } catch (const NoGpu& absent) {
      return absent.reason();
    }
  }();
  return reason;
}

void require_gpu() {
  if (why_no_gpu().empty()) return;
  const char* required = std::getenv("ABREAST_REQUIRE_GPU");
  if (required != nullptr && std::string_view(required) == "1")
    FAIL() << "ABREAST_REQUIRE_GPU is set. " << why_no_gpu();
  GTEST_SKIP() << why_no_gpu();
}

RuntimeTest::RuntimeTest() = default;
RuntimeTest::~RuntimeTest() = default;

void RuntimeTest::SetUp() {
  if (GetParam() == "cuda") require_gpu();
  if (IsSkipped() || HasFatalFailure()) return;
  if (GetParam() == "fake") fake_ = std::make_unique<FakeGpu>(suite_source());
  restart();
}

void RuntimeTest::TearDown() {
  core_.reset();
  if (!fake_) return;
  EXPECT_THAT(fake_->violations(), IsEmpty());
  EXPECT_THAT(fake_->leaks(), IsEmpty());
}

void RuntimeTest::restart(const Settings& settings) {
  core_.reset();
  auto device = GetParam() == "cpu" ? cpu::open_device()
                                    : cuda::open_device(fake_ ? FakeGpu::driver() : load_driver(), 0);
  core_ = std::make_unique<Core>(std::move(device), settings);
  counted_ = {};
}

Runtime RuntimeTest::runtime() const { return Handles::runtime(*core_); }

std::vector<Array<int>> RuntimeTest::zeroed(std::size_t count, std::size_t size) const {
  std::vector<Array<int>> arrays(count);
  for (Array<int>& array : arrays) array = runtime().zeros<int>(size);
  wait(arrays);
  return arrays;
}

Counters RuntimeTest::ran() {
  const Counters now = runtime().counters();
  return now - std::exchange(counted_, now);
}

void RuntimeTest::fill_on(Stream stream, void* data, int byte, std::size_t bytes) const {
  if (GetParam() == "cpu") {
    std::memset(data, byte, bytes);
    return;
  }
  const auto fill = [&](Stream on) {
    const Driver& driver = fake_ ? FakeGpu::driver() : load_driver();
    const CUresult status = driver.cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(data),
                                                   static_cast<unsigned char>(byte), bytes, on);
    if (status != CUDA_SUCCESS) throw DeviceError("the other library failed", status);
  };
  core_->device().call(fill, stream);
}

void RuntimeTest::wait_for(Stream stream) const {
  if (GetParam() == "cpu") return;
  const Driver& driver = fake_ ? FakeGpu::driver() : load_driver();
  core_->device().call([&](Stream on) { EXPECT_EQ(driver.cuStreamSynchronize(on), CUDA_SUCCESS); }, stream);
}

Gate::Gate(const Runtime& runtime, const Array<int>& data) : flag_(runtime.pinned<int>(1)) {
  flag_.host()[0] = 0;
  task = runtime.kernel(suite_source(), "add_after_gate")[{1, 1}](data, flag_);
}

void Gate::open() const { std::atomic_ref(*flag_.data()).store(1); }

}  // namespace abreast::testing
