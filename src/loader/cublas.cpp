#include "loader/cublas.hpp"

#include "loader/function_table.hpp"

namespace abreast::detail {
namespace {

Cublas cublas_table(const NvidiaLibrary& library) {
  Cublas table{SharedLibrary(library.path)};
  const auto find = [&](const char* symbol) { return find_function(table.library, library, symbol); };
  table.status_string = find("cublasGetStatusString");
  table.create = find("cublasCreate_v2");
  table.set_stream = find("cublasSetStream_v2");
  table.syrk = find("cublasDsyrk_v2");
  return table;
}

}  // namespace

const Cublas& open_cublas(int driver_version) {
  return open_once(require_nvidia_library("cublas", driver_version), &cublas_table);
}

}  // namespace abreast::detail
