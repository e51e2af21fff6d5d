#include "doctor/doctor.hpp"

#include <fmt/core.h>

#include "front/handles.hpp"
#include "loader/driver.hpp"
#include "profile/recorded_run.hpp"

namespace abreast::detail::doctor {
namespace {

Checks check_software(int driver, bool has_gpu) {
  Checks checks = check_libraries(driver, has_gpu);
  try {
    checks.push_back({"recorder", profile::find_recorder().string()});
  } catch (const DeviceError& error) {
    checks.push_back({"recorder", "not found", error.what()});
  }
  return checks;
}

// Not through `reserve`, which would warn and go on.
Check check_partitions(const Runtime& gpu) {
  try {
    const Split split = Handles::core(gpu).device().split(1, false);
    return {"SM partitions",
            fmt::format("yes; the smallest has {} SMs, and leaves {}", split.first_sms, split.rest_sms)};
  } catch (const Error& error) {
    return {"SM partitions", fmt::format("no, so urgent work has only its priority: {}", error.what())};
  }
}

void add_live_test(const Runtime& runtime, Checks& checks) {
  try {
    for (Check& check : test_overlap(runtime)) checks.push_back(std::move(check));
  } catch (const Error& error) {
    checks.push_back({"live test", "could not run", error.what()});
  }
}

Section examine_gpu(int ordinal) {
  const std::string id = fmt::format("cuda:{}", ordinal);
  try {
    const Runtime gpu(id);
    Section section{fmt::format("{} ({})", gpu.device_info().name, id), check_attributes(gpu)};
    add_live_test(gpu, section.checks);
    return section;
  } catch (const Error& error) {
    return {id, {{"runtime", "did not start", error.what()}}};
  }
}

Section examine_cpu() {
  Section section{"What works with no GPU",
                  {{"abreast explain", "reads traces that were recorded elsewhere"}}};
  try {
    const Runtime cpu("cpu");
    section.checks.push_back(
        {"the CPU device",
         fmt::format("runs kernels from source, slowly, on {} threads; ab.profile() records it",
                     cpu.device_info().sms)});
    add_live_test(cpu, section.checks);
  } catch (const Error& error) {
    section.checks.push_back({"the CPU device", "did not start", error.what()});
  }
  return section;
}

// The driver's state, and the number of GPUs.
std::pair<Check, int> check_driver() {
  try {
    const Driver& driver = load_driver();
    const int version = driver_version();
    int gpus = 0;
    const CUresult status = driver.cuInit(0);
    if (status == CUDA_SUCCESS) driver.cuDeviceGetCount(&gpus);
    Check check{"driver", fmt::format("CUDA {}.{}, with {} GPU{}", version / 1000, version % 1000 / 10, gpus,
                                      gpus == 1 ? "" : "s")};
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NO_DEVICE) {
      const char* meaning = "unknown error";
      driver.cuGetErrorString(status, &meaning);
      check.fix = fmt::format(
          "It did not start: {}. Check it with nvidia-smi; after an upgrade, restart the machine.",
          meaning != nullptr ? meaning : "unknown error");
    }
    return {check, gpus};
  } catch (const NoGpu& absent) {
    return {{"driver", absent.reason()}, 0};
  } catch (const DeviceError& error) {
    return {{"driver", "cannot be used", error.what()}, 0};
  }
}

}  // namespace

Checks check_attributes(const Runtime& gpu) {
  const DeviceInfo& info = gpu.device_info();
  const char* const no_cure = "This GPU, or the way that it is shared, allows no more.";
  return {
      {"size", fmt::format("sm_{}, {} SMs, {:.0f} GiB", info.compute_capability, info.sms,
                           static_cast<double>(info.memory_bytes) / (1 << 30))},
      {"concurrent kernels", info.concurrent_kernels ? "yes" : "no", info.concurrent_kernels ? "" : no_cure},
      {"priorities",
       fmt::format("{}, from 0 to {}", info.priority_levels, 1 - static_cast<int>(info.priority_levels)),
       info.priority_levels > 1 ? "" : no_cure},
      {"copy engines",
       fmt::format("{}{}", info.copy_engines,
                   info.copy_engines == 1 ? ", so uploads and downloads take turns" : ""),
       info.copy_engines > 0 ? "" : no_cure},
      {"hardware queues",
       fmt::format("{}, which all streams share; CUDA_DEVICE_MAX_CONNECTIONS sets up to 32",
                   info.hardware_queues)},
      check_partitions(gpu),
  };
}

std::vector<Section> examine_machine() {
  const auto [driver, gpus] = check_driver();
  std::vector<Section> sections{{"Software", check_software(driver_version(), gpus != 0)}};
  sections.front().checks.insert(sections.front().checks.begin(), driver);
  for (int ordinal = 0; ordinal < gpus; ++ordinal) sections.push_back(examine_gpu(ordinal));
  if (gpus == 0) sections.push_back(examine_cpu());
  sections.push_back({"Settings", check_settings()});
  return sections;
}

}  // namespace abreast::detail::doctor
