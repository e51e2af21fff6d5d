/* Another library, played by plain calls to the driver, with the kernels of library.ptx. */
#ifndef ABREAST_TESTS_LIBRARY_H
#define ABREAST_TESTS_LIBRARY_H

#include <cuda.h>
#include <dlfcn.h>
#include <time.h>

#include "checks.h"
#include "generated/library_ptx.h"

enum { length = 300, skipped = 77 };

typedef void (*Function)(void);
static CUresult (*look_up)(const char*, Function*, int, cuuint64_t, void*);

static inline Function driver_function(const char* name) {
  Function found = NULL;
  CHECK(look_up(name, &found, 12040, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL) == CUDA_SUCCESS &&
        found != NULL);
  return found;
}

#define DRIVER(function, ...)                                           \
  do {                                                                  \
    static Function found;                                              \
    if (found == NULL) found = driver_function(#function);              \
    CHECK(((__typeof__(&function))found)(__VA_ARGS__) == CUDA_SUCCESS); \
  } while (0)

typedef struct {
  void* flag;
  uint32_t seed;
} State;
typedef struct {
  CUdeviceptr data;
  int64_t bytes, size, length;
} Vector;

static CUfunction mix_kernel;
static CUfunction meet_kernel;
static CUfunction draw_kernel;
static CUcontext context;
static uint32_t* downloaded;
static CUstream stream;
static State state;
static int is_fake;

static inline void start_library(void) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  CHECK(driver != NULL && (*(void**)& look_up = dlsym(driver, "cuGetProcAddress_v2")) != NULL);
  CUmodule module = NULL;
  DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
  DRIVER(cuCtxPushCurrent, context);
  DRIVER(cuModuleLoadData, &module, library_ptx);
  DRIVER(cuModuleGetFunction, &mix_kernel, module, "_Z3mix13CuDeviceArrayI5Int32Li1ELi1EES1_S0_");
  DRIVER(cuModuleGetFunction, &meet_kernel, module, "meet");
  DRIVER(cuModuleGetFunction, &draw_kernel, module, "draw");
  DRIVER(cuFuncLoad, draw_kernel);
  DRIVER(cuFuncLoad, mix_kernel);
  DRIVER(cuFuncLoad, meet_kernel);
  DRIVER(cuStreamCreate, &stream, CU_STREAM_DEFAULT);
  DRIVER(cuMemHostAlloc, &state.flag, sizeof(int), CU_MEMHOSTALLOC_DEVICEMAP);
  DRIVER(cuMemHostAlloc, (void**)&downloaded, 4 * length, 0);
  *(int*)state.flag = 0;
}

/* Each byte is `byte`, once the stream gets there. */
static inline Vector filled(unsigned char byte) {
  Vector vector = {0, 4 * length, length, length};
  DRIVER(cuMemAlloc, &vector.data, 4 * length);
  DRIVER(cuMemsetD8Async, vector.data, byte, 4 * length, stream);
  return vector;
}

static inline void launch_mix(CUstream on, Vector to, Vector from, uint32_t k) {
  void* parameters[] = {&state, &to, &from, &k};
  DRIVER(cuLaunchKernel, mix_kernel, 3, 1, 1, 128, 1, 1, 0, on, parameters, NULL);
}

/* It waits for the library's stream alone. */
static inline const uint32_t* values_of(Vector vector) {
  DRIVER(cuMemcpyAsync, (CUdeviceptr)(uintptr_t)downloaded, vector.data, 4 * length, stream);
  DRIVER(cuStreamSynchronize, stream);
  return downloaded;
}

static inline int holds(Vector vector, uint32_t expected) {
  const uint32_t* values = values_of(vector);
  for (int index = 0; index < length; ++index) {
    if (values[index] != expected) return 0;
  }
  return 1;
}

/* ---- Its user ---- */

static const uint32_t ones = 0x01010101;

static inline abreast_operand borrowed(Vector vector) {
  return (abreast_operand){.where = ABREAST_BORROWED,
                           .type = ABREAST_UINT32,
                           .count = length,
                           .data = (void*)(uintptr_t)vector.data,
                           .stream = stream};
}

/* A launch of `kernel` that takes nothing off the stream. Its first argument is `state`. */
static inline abreast_foreign_launch foreign(CUfunction kernel, const void* const* arguments,
                                             const size_t* sizes, size_t count) {
  return (abreast_foreign_launch){.size = sizeof(abreast_foreign_launch),
                                  .function = kernel,
                                  .stream = stream,
                                  .grid = {3, 1, 1},
                                  .block = {128, 1, 1},
                                  .arguments = arguments,
                                  .argument_sizes = sizes,
                                  .argument_count = count,
                                  .has_seed = 1,
                                  .seed_offset = offsetof(State, seed)};
}

static inline double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* With no GPU the program skips, or fails under ABREAST_REQUIRE_GPU=1. Gives the GPU's name. */
static inline const char* start_on_gpu(void) {
  const char* required = getenv("ABREAST_REQUIRE_GPU");
  abreast_device device = {.size = sizeof device};
  OK(abreast_open(&me));
  if (abreast_use_device(me, "cuda:0") != ABREAST_OK) {
    puts(abreast_message(me));
    exit(required != NULL && strcmp(required, "1") == 0 ? EXIT_FAILURE : skipped);
  }
  OK(abreast_get_device(me, &device));
  is_fake = strcmp(device.name, "Fake") == 0;
  start_library();
  return device.name;
}

#endif
