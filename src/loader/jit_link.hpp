#pragma once

#include <nvJitLink.h>

#include <optional>

#include "loader/nvidia_folders.hpp"
#include "loader/shared_library.hpp"

namespace abreast::detail {

/// nvJitLink, which assembles PTX.
struct JitLink {
  SharedLibrary library;

  decltype(&nvJitLinkCreate) create{};
  decltype(&nvJitLinkDestroy) destroy{};
  decltype(&nvJitLinkAddData) add_data{};
  decltype(&nvJitLinkComplete) complete{};
  decltype(&nvJitLinkGetErrorLogSize) log_size{};
  decltype(&nvJitLinkGetErrorLog) log{};
  decltype(&nvJitLinkGetLinkedCubinSize) cubin_size{};
  decltype(&nvJitLinkGetLinkedCubin) cubin{};
};

/// Does not open it. Kernels run without it, though never in batches.
std::optional<NvidiaLibrary> find_jit_link(int driver_version);

/// Thread-safe. The table lasts as long as the process. Throws DeviceError.
const JitLink& open_jit_link(const NvidiaLibrary& library);

}  // namespace abreast::detail
