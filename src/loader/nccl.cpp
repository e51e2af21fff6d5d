#include "loader/nccl.hpp"

#include <fmt/core.h>

#include "loader/function_table.hpp"

namespace abreast::detail {
namespace {

Nccl nccl_table(const NvidiaLibrary& library) {
  Nccl table{SharedLibrary(library.path)};
  const auto find = [&](const char* symbol) { return find_function(table.library, library, symbol); };
  int (*const get_version)(int*) = find("ncclGetVersion");
  get_version(&table.version);
  if (table.version < Nccl::oldest_version) return table;
  table.status_string = find("ncclGetErrorString");
  table.last_error = find("ncclGetLastError");
  table.make_id = find("ncclGetUniqueId");
  table.join = find("ncclCommInitRank");
  table.asynchronous_error = find("ncclCommGetAsyncError");
  table.start_group = find("ncclGroupStart");
  table.end_group = find("ncclGroupEnd");
  table.send = find("ncclSend");
  table.receive = find("ncclRecv");
  table.reduce_everywhere = find("ncclAllReduce");
  return table;
}

}  // namespace

const Nccl& open_nccl(int driver_version) {
  const std::string fix =
      fmt::format("Run pip install \".[{}]\" in abreast's checkout, or put NCCL's folder on LD_LIBRARY_PATH.",
                  extra_for(driver_version) == "cuda12" ? "nccl12" : "nccl");
  const std::optional<std::filesystem::path> path = find_shared_with_others("libnccl.so.2");
  if (!path) throw DeviceError("libnccl.so.2 was not found. " + fix);
  const NvidiaLibrary library{*path, 2, ""};
  const Nccl& table = open_once(library, &nccl_table);
  if (table.version < Nccl::oldest_version)
    throw DeviceError(fmt::format("{} is older than NCCL 2.18. {}", path->string(), fix));
  return table;
}

}  // namespace abreast::detail
