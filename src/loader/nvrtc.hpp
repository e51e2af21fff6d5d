#pragma once

#include <nvrtc.h>

#include <optional>

#include "loader/nvidia_folders.hpp"
#include "loader/shared_library.hpp"

namespace abreast::detail {

/// NVRTC, which compiles CUDA C++.
struct Nvrtc {
  SharedLibrary library;
  std::optional<SharedLibrary> builtins{};

  decltype(&nvrtcVersion) version{};
  decltype(&nvrtcGetErrorString) error_string{};
  decltype(&nvrtcGetNumSupportedArchs) architecture_count{};
  decltype(&nvrtcGetSupportedArchs) architectures{};
  decltype(&nvrtcCreateProgram) create{};
  decltype(&nvrtcDestroyProgram) destroy{};
  decltype(&nvrtcAddNameExpression) add_name_expression{};
  decltype(&nvrtcCompileProgram) compile{};
  decltype(&nvrtcGetLoweredName) lowered_name{};
  decltype(&nvrtcGetProgramLogSize) log_size{};
  decltype(&nvrtcGetProgramLog) log{};
  decltype(&nvrtcGetPTXSize) ptx_size{};
  decltype(&nvrtcGetPTX) ptx{};
  decltype(&nvrtcGetCUBINSize) cubin_size{};
  decltype(&nvrtcGetCUBIN) cubin{};
};

/// Does not open it. Throws DeviceError with the command that installs it.
NvidiaLibrary find_nvrtc(int driver_version);

/// Thread-safe. The table lasts as long as the process. Throws DeviceError.
const Nvrtc& open_nvrtc(const NvidiaLibrary& library);

}  // namespace abreast::detail
