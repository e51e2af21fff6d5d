// Usage: launcher linked | dlsym | table | pycuda [fork]
// Makes 1,000 launches through a function that it gets in that way, and has the driver print its log.

#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <string_view>

#ifdef ABREAST_LINKS_THE_FUTURE
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuFromTheFuture(float, int, int, int, int, int, int, int);
#endif

namespace {

template <class Function>
Function* find(std::string_view way, const char* name) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* found = dlsym(driver, name);
  if (way == "table") {
    reinterpret_cast<decltype(&cuGetProcAddress)>(dlsym(driver, "cuGetProcAddress_v2"))(name, &found, 13000,
                                                                                        0, nullptr);
  }
  return reinterpret_cast<Function*>(found);
}

int launch_and_print(std::string_view way) {
  auto* const launch =
      way == "linked" ? cuLaunchKernel : find<decltype(cuLaunchKernel)>(way, "cuLaunchKernel");
  auto* const set_block_shape = find<CUresult(CUfunction, int, int, int)>(way, "cuFuncSetBlockShape");
  for (unsigned number = 0; number < 1000; ++number) {
    std::array<void*, 1> parameters{&number};
    const unsigned block = number == 900 ? 2048 : 32;
    if (way == "pycuda" &&
        set_block_shape(reinterpret_cast<CUfunction>(2), static_cast<int>(block), 1, 1) != CUDA_SUCCESS)
      std::printf("launch %u failed\n", number);
    if (launch(reinterpret_cast<CUfunction>(2), 1, 2, 3, block, 1, 1, 0, nullptr, parameters.data(),
               nullptr) != CUDA_SUCCESS)
      std::printf("launch %u failed\n", number);
  }
#ifdef ABREAST_LINKS_THE_FUTURE
  auto* const print = cuFromTheFuture;
#else
  auto* const print = find<CUresult(float, int, int, int, int, int, int, int)>(way, "cuFromTheFuture");
#endif
  return print(0.5F, 1, 2, 3, 4, 5, 6, 7) + std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  cuCtxPushCurrent(reinterpret_cast<CUcontext>(1));
  if (argc < 2 || launch_and_print(argv[1]) != 0) return 1;
  if (argc == 2) return 0;
  if (fork() == 0) return launch_and_print(argv[1]);
  int status = 0;
  wait(&status);
  return status;
}
