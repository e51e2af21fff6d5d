#include "loader/nvrtc.hpp"

#include <fmt/core.h>

#include "loader/function_table.hpp"

namespace abreast::detail {
namespace {

Nvrtc nvrtc_table(const NvidiaLibrary& library) {
  Nvrtc table{SharedLibrary(library.path)};
  const auto find = [&](const char* symbol) { return find_function(table.library, library, symbol); };
  table.version = find("nvrtcVersion");
  table.error_string = find("nvrtcGetErrorString");
  table.architecture_count = find("nvrtcGetNumSupportedArchs");
  table.architectures = find("nvrtcGetSupportedArchs");
  table.create = find("nvrtcCreateProgram");
  table.destroy = find("nvrtcDestroyProgram");
  table.add_name_expression = find("nvrtcAddNameExpression");
  table.compile = find("nvrtcCompileProgram");
  table.lowered_name = find("nvrtcGetLoweredName");
  table.log_size = find("nvrtcGetProgramLogSize");
  table.log = find("nvrtcGetProgramLog");
  table.ptx_size = find("nvrtcGetPTXSize");
  table.ptx = find("nvrtcGetPTX");
  table.cubin_size = find("nvrtcGetCUBINSize");
  table.cubin = find("nvrtcGetCUBIN");

  // NVRTC opens this by its bare name, which finds a copy beside it only if that is loaded already.
  int major = 0;
  int minor = 0;
  table.version(&major, &minor);
  const auto builtins = library.path.parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  if (std::error_code missing; std::filesystem::exists(builtins, missing)) table.builtins.emplace(builtins);
  return table;
}

}  // namespace

NvidiaLibrary find_nvrtc(int driver_version) { return require_nvidia_library("nvrtc", driver_version); }

const Nvrtc& open_nvrtc(const NvidiaLibrary& library) { return open_once(library, &nvrtc_table); }

}  // namespace abreast::detail
