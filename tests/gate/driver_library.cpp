// The logging driver as a libcuda.so.1.

#include <cstdio>
#include <map>
#include <string_view>

#include "gate/logging_driver.hpp"

namespace {

const abreast::detail::Driver& inner() { return abreast::testing::logging_driver::table(); }

CUresult not_supported() { return CUDA_ERROR_NOT_SUPPORTED; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) { return inner().cuDriverGetVersion(version); }
CUresult cuCtxPushCurrent(CUcontext context) { return inner().cuCtxPushCurrent(context); }
CUresult cuCtxGetCurrent(CUcontext* context) { return inner().cuCtxGetCurrent(context); }
CUresult cuStreamCreate(CUstream* stream, unsigned flags) { return inner().cuStreamCreate(stream, flags); }
CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset, std::size_t* size) {
  return inner().cuFuncGetParamInfo(function, index, offset, size);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void** parameters, void** extra) {
  return inner().cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra);
}

CUresult cuFuncSetBlockShape(CUfunction, int x, int, int) {
  return abreast::testing::logging_driver::set_block_shape(x);
}

// As a later driver's might be, with reals and with arguments on the stack. It prints the log.
extern "C" CUresult cuFromTheFuture(float real, int a, int b, int c, int d, int e, int f, int g) {
  for (const std::string& call : abreast::testing::logging_driver::take_log()) std::puts(call.c_str());
  std::printf("%g %d%d%d%d%d%d%d\n", static_cast<double>(real), a, b, c, d, e, f, g);
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** address, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  std::map<std::string_view, void*> functions{{"cuFromTheFuture", reinterpret_cast<void*>(cuFromTheFuture)}};
#define ABREAST_LIST(function) functions[#function] = reinterpret_cast<void*>(inner().function);
  ABREAST_DRIVER_FUNCTIONS(ABREAST_LIST)
#undef ABREAST_LIST
  *address = functions[name] != nullptr ? functions[name] : reinterpret_cast<void*>(not_supported);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
