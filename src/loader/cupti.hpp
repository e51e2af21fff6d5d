#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>

#include "loader/nvidia_folders.hpp"
#include "loader/shared_library.hpp"

namespace abreast::detail {

/// CUPTI, which reports CUDA's calls and the GPU's work.
struct Cupti {
  SharedLibrary library;
  std::uint32_t version = 130000;  // CUPTI_API_VERSION of the loaded copy: 22 in 12.4, and this for all of 13

  decltype(&cuptiGetResultString) result_string{};
  decltype(&cuptiSubscribe) subscribe{};
  decltype(&cuptiUnsubscribe) unsubscribe{};
  decltype(&cuptiGetCallbackName) callback_name{};
  decltype(&cuptiEnableCallback) enable_callback{};
  decltype(&cuptiEnableDomain) enable_domain{};
  decltype(&cuptiGetStreamIdEx) stream_id{};
  decltype(&cuptiGetTimestamp) timestamp{};
  decltype(&cuptiActivityRegisterCallbacks) set_buffers{};
  decltype(&cuptiActivityEnableAndDump) enable_and_dump{};
  decltype(&cuptiActivityEnable) enable{};
  decltype(&cuptiActivityDisable) disable{};
  decltype(&cuptiActivityFlushAll) flush{};
  decltype(&cuptiActivityGetNextRecord) next_record{};
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records{};
  decltype(&cuptiActivityConfigureUnifiedMemoryCounter) count_migrations{};
};

/// Does not open it. Throws DeviceError with the command that installs it.
NvidiaLibrary find_cupti(int driver_version);

/// Thread-safe. The table lasts as long as the process. Throws DeviceError.
const Cupti& open_cupti(const NvidiaLibrary& library);

}  // namespace abreast::detail
