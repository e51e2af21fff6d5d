#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <abreast/abreast.hpp>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "engine/engine.hpp"

namespace abreast::testing {

class FakeGpu;

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

const Source& suite_source();

/// Empty where there is a GPU.
const std::string& why_no_gpu();

/// Skips the test where there is no GPU, or fails it under ABREAST_REQUIRE_GPU=1. For SetUp.
void require_gpu();

inline std::string text_of(const Plan& plan) { return (std::ostringstream() << plan).str(); }

/// The message of the Exception that `call` throws.
template <class Exception, class Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// A test with a runtime of its own, on "cpu", "cuda" or "fake": the CUDA device over a FakeGpu.
class RuntimeTest : public ::testing::TestWithParam<std::string> {
 protected:
  RuntimeTest();
  ~RuntimeTest() override;
  void SetUp() override;
  void TearDown() override;

  /// Replaces the runtime. The old one's arrays must be gone.
  void restart(const detail::Settings& settings = {});

  Runtime runtime() const;
  Kernel kernel(const std::string& name) const { return runtime().kernel(suite_source(), name); }
  std::vector<Array<int>> zeroed(std::size_t count, std::size_t size = 4) const;

  /// What has run since the last call.
  Counters ran();

  /// Stands in for another library: sets every byte, on a stream.
  void fill_on(Stream stream, void* data, int byte, std::size_t bytes) const;
  void wait_for(Stream stream) const;

  FakeGpu& fake() const { return *fake_; }

 private:
  std::unique_ptr<FakeGpu> fake_;
  std::unique_ptr<detail::Core> core_;
  Counters counted_;
};

/// For tests whose kernels must really run beside the host, or that compile other source.
class RealDeviceTest : public RuntimeTest {};

/// Holds a kernel on the device until it is opened, at the latest when it goes.
class Gate {
 public:
  Gate(const Runtime& runtime, const Array<int>& data);
  ~Gate() { open(); }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  void open() const;

  Task task;

 private:
  Array<int> flag_;
};

inline std::string device_name(const ::testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace abreast::testing
