#include "loader/driver.hpp"

#include <fmt/core.h>

#include <memory>

#include "loader/shared_library.hpp"

namespace abreast::detail {
namespace {

std::unique_ptr<SharedLibrary> open_library() {
  try {
    return std::make_unique<SharedLibrary>("libcuda.so.1");
  } catch (const DeviceError& error) {
    throw NoGpu(fmt::format("No NVIDIA driver was found ({}).", error.what()));
  }
}

void check_version(const SharedLibrary& library) {
  const auto get_version =
      reinterpret_cast<decltype(&cuDriverGetVersion)>(library.find("cuDriverGetVersion"));
  int version = 0;
  const CUresult status = get_version == nullptr ? CUDA_ERROR_NOT_FOUND : get_version(&version);
  if (status == CUDA_ERROR_STUB_LIBRARY)
    throw NoGpu("The libcuda that was found is the toolkit's stub.", status);
  if (version >= oldest_version) return;
  throw DeviceError(
      fmt::format(
          "NVIDIA's driver is for CUDA {}.{}, and 12.4 is the oldest that works. Install driver 550 or "
          "later, or set ABREAST_DEVICE=cpu.",
          version / 1000, version % 1000 / 10),
      status);
}

Driver open_driver() {
  auto library = open_library();
  check_version(*library);
  const auto look_up = reinterpret_cast<decltype(&cuGetProcAddress)>(library->find("cuGetProcAddress_v2"));
  const auto find_if_there = [&](const char* name, int version) {
    void* address = nullptr;
    if (look_up != nullptr) look_up(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    return address;
  };
  const auto find = [&](const char* name) {
    void* const address = find_if_there(name, oldest_version);
    if (address == nullptr)
      throw DeviceError(fmt::format("NVIDIA's driver has no function {}. Install it again.", name));
    return address;
  };

  Driver driver;
#define ABREAST_DRIVER_FIND(function) \
  driver.function = reinterpret_cast<decltype(driver.function)>(find(#function));
  ABREAST_DRIVER_FUNCTIONS(ABREAST_DRIVER_FIND)
#undef ABREAST_DRIVER_FIND
#define ABREAST_DRIVER_FIND(function) \
  driver.function = reinterpret_cast<decltype(driver.function)>(find_if_there(#function, later_version));
  ABREAST_LATER_FUNCTIONS(ABREAST_DRIVER_FIND)
#undef ABREAST_DRIVER_FIND
  driver.cuCtxAttach =
      reinterpret_cast<decltype(driver.cuCtxAttach)>(find_if_there("cuCtxAttach", oldest_version));
  // Never closed: arrays may be freed after main has returned.
  static const SharedLibrary* const kept = library.release();
  static_cast<void>(kept);
  return driver;
}

}  // namespace

int driver_version() {
  int version = 0;
  try {
    load_driver().cuDriverGetVersion(&version);
  } catch (const DeviceError&) {
    return 0;
  }
  return version;
}

const Driver& load_driver() {
  static const Driver driver = open_driver();
  return driver;
}

}  // namespace abreast::detail
