#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "abreast/error.hpp"
#include "loader/nvidia_folders.hpp"
#include "loader/shared_library.hpp"

namespace abreast::detail {

/// Converts to a pointer to any function, so that a table's field gives the type.
struct FoundFunction {
  void* address;

  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }
};

/// Throws DeviceError where the library lacks the symbol.
inline FoundFunction find_function(const SharedLibrary& opened, const NvidiaLibrary& library,
                                   const std::string& symbol) {
  if (void* address = opened.find(symbol)) return {address};
  throw DeviceError(library.path.string() + " has no function " + symbol + ". Install it again.");
}

/// Makes a library's table on first use. Tables are never destroyed, since a thread may be using one at exit.
template <class Table>
const Table& open_once(const NvidiaLibrary& library, Table (*open)(const NvidiaLibrary&)) {
  struct Opened {
    std::mutex mutex;
    std::map<std::filesystem::path, Table> tables;
  };
  static auto* const opened = new Opened;
  const std::scoped_lock lock(opened->mutex);
  const auto found = opened->tables.find(library.path);
  return found != opened->tables.end() ? found->second
                                       : opened->tables.emplace(library.path, open(library)).first->second;
}

}  // namespace abreast::detail
