#include "loader/cupti.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "loader/function_table.hpp"

namespace abreast::detail {
namespace {

// PyTorch brings a copy, perhaps an older CUDA's. Two in one process would not know of each other's
// subscribers.
NvidiaLibrary loaded_copy_or(const NvidiaLibrary& library) {
  for (int major = library.major_version; major >= 12; --major) {
    const std::string name = fmt::format("libcupti.so.{}", major);
    void* const loaded = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (loaded == nullptr) continue;
    dlclose(loaded);
    return {name, major, name};
  }
  return library;
}

Cupti cupti_table(const NvidiaLibrary& found) {
  const NvidiaLibrary library = loaded_copy_or(found);
  Cupti table{SharedLibrary(library.path)};
  const auto find = [&](const char* symbol) { return find_function(table.library, library, symbol); };
  // From 13.2 on, asking fails or crashes where it cannot reach a driver, and no record of ours differs
  // there.
  const decltype(&cuptiGetVersion) get_version = find("cuptiGetVersion");
  if (library.major_version == 12) get_version(&table.version);
  table.result_string = find("cuptiGetResultString");
  table.subscribe = find("cuptiSubscribe");
  table.unsubscribe = find("cuptiUnsubscribe");
  table.callback_name = find("cuptiGetCallbackName");
  table.enable_callback = find("cuptiEnableCallback");
  table.enable_domain = find("cuptiEnableDomain");
  table.stream_id = find("cuptiGetStreamIdEx");
  table.timestamp = find("cuptiGetTimestamp");
  table.set_buffers = find("cuptiActivityRegisterCallbacks");
  table.enable_and_dump = find("cuptiActivityEnableAndDump");
  table.enable = find("cuptiActivityEnable");
  table.disable = find("cuptiActivityDisable");
  table.flush = find("cuptiActivityFlushAll");
  table.next_record = find("cuptiActivityGetNextRecord");
  table.dropped_records = find("cuptiActivityGetNumDroppedRecords");
  table.count_migrations = find("cuptiActivityConfigureUnifiedMemoryCounter");
  return table;
}

}  // namespace

NvidiaLibrary find_cupti(int driver_version) { return require_nvidia_library("cupti", driver_version); }

const Cupti& open_cupti(const NvidiaLibrary& library) { return open_once(library, &cupti_table); }

}  // namespace abreast::detail
