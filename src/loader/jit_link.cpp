#include "loader/jit_link.hpp"

#include <fmt/core.h>

#include "loader/function_table.hpp"

namespace abreast::detail {
namespace {

JitLink jit_link_table(const NvidiaLibrary& library) {
  JitLink table{SharedLibrary(library.path)};
  // Every release exports the names of its major version's first. The early ones have no plain names.
  const auto find = [&](const char* name) {
    return find_function(table.library, library,
                         fmt::format("__nvJitLink{}_{}_0", name, library.major_version));
  };
  table.create = find("Create");
  table.destroy = find("Destroy");
  table.add_data = find("AddData");
  table.complete = find("Complete");
  table.log_size = find("GetErrorLogSize");
  table.log = find("GetErrorLog");
  table.cubin_size = find("GetLinkedCubinSize");
  table.cubin = find("GetLinkedCubin");
  return table;
}

}  // namespace

std::optional<NvidiaLibrary> find_jit_link(int driver_version) {
  return find_nvidia_library("nvJitLink", driver_version);
}

const JitLink& open_jit_link(const NvidiaLibrary& library) { return open_once(library, &jit_link_table); }

}  // namespace abreast::detail
