/* Another thread's waits and frees beside another library's launches. On a GPU this also checks the rules
 * that fake_cuda.cpp imitates. */
#define _POSIX_C_SOURCE 200809L

#include <pthread.h>

#include "library.h"

typedef struct {
  CUdeviceptr to_free; /* if it is 0, the thread waits for the whole GPU */
  int repeats;
  CUresult status;
} Intrusion;

static void* intrude(void* given) {
  Intrusion* const intrusion = given;
  CUresult (*const synchronize)(void) = (CUresult(*)(void))driver_function("cuCtxSynchronize");
  CUresult (*const release)(CUdeviceptr, CUstream) =
      (CUresult(*)(CUdeviceptr, CUstream))driver_function("cuMemFreeAsync");
  DRIVER(cuCtxPushCurrent, context);
  for (int turn = 0; turn <= intrusion->repeats && intrusion->status == CUDA_SUCCESS; ++turn)
    intrusion->status = intrusion->to_free != 0 ? release(intrusion->to_free, stream) : synchronize();
  return NULL;
}

static CUresult on_another_thread(Intrusion intrusion) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, intrude, &intrusion) == 0 && pthread_join(thread, NULL) == 0);
  return intrusion.status;
}

static abreast_foreign_launch taken = {.size = sizeof taken};

static void takes_a_launch_and_submits_it(void) {
  const Vector to = filled(0);
  const Vector from = filled(1);
  ran();
  FAILS(abreast_take_capture(me, &taken), ABREAST_STATE_ERROR, "No capture");
  OK(abreast_begin_capture(me, stream));
  FAILS(abreast_take_capture(me, &taken), ABREAST_ARGUMENT_ERROR, "0 operations");
  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, to, from, 5);
  OK(abreast_take_capture(me, &taken));
  CHECK(taken.stream == stream && taken.grid[0] == 3 && taken.block[0] == 128 && taken.has_seed == 0);
  CHECK(taken.argument_count == 4 && taken.argument_sizes[0] == sizeof state);
  CHECK(memcmp(taken.arguments[0], &state.flag, sizeof state.flag) == 0);
  CHECK(holds(to, 0));
  OK(abreast_launch_foreign(me, &taken, NULL, NULL));
  CHECK(holds(to, 5 * ones) && ran().launches == 1);
}

/* The wait comes after the launch, and then before it. */
static void can_try_a_spoilt_capture_again(void) {
  Vector to = filled(1);
  uint32_t k = 1;
  void* parameters[] = {&state, &to, &to, &k};
  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, to, to, k);
  CHECK(on_another_thread((Intrusion){0}) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  FAILS(abreast_take_capture(me, &taken), ABREAST_CAPTURE_SPOILT, "spoilt");

  OK(abreast_begin_capture(me, stream));
  CHECK(on_another_thread((Intrusion){0}) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  CHECK(((__typeof__(&cuLaunchKernel))driver_function("cuLaunchKernel"))(
            mix_kernel, 3, 1, 1, 128, 1, 1, 0, stream, parameters, NULL) != CUDA_SUCCESS);
  FAILS(abreast_take_capture(me, &taken), ABREAST_CAPTURE_SPOILT, "spoilt");

  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, to, to, k);
  OK(abreast_take_capture(me, &taken));
  OK(abreast_launch_foreign(me, &taken, NULL, NULL));
  CHECK(holds(to, 4 * ones));
}

static void launches_by_handle_beside_waits_for_the_gpu(void) {
  enum { launches = 2000 };
  const Vector to = filled(0);
  const Vector from = filled(1);
  const uint32_t k = 1;
  const void* arguments[] = {&state, &to, &from, &k};
  const size_t sizes[] = {sizeof state, sizeof to, sizeof from, sizeof k};
  const abreast_foreign_launch launch = foreign(mix_kernel, arguments, sizes, 4);
  Intrusion waits = {.repeats = 20 * launches};
  uint32_t expected = 0;
  pthread_t thread;
  ran();
  CHECK(pthread_create(&thread, NULL, intrude, &waits) == 0);
  for (int count = 0; count < launches; ++count, expected = 3 * expected + ones)
    OK(abreast_launch_foreign(me, &launch, NULL, NULL));
  CHECK(pthread_join(thread, NULL) == 0 && waits.status == CUDA_SUCCESS);
  CHECK(holds(to, expected) && ran().launches == launches);
}

static CUdeviceptr from_a_pool(void) {
  CUdeviceptr address = 0;
  if (is_fake) return filled(0).data;
  DRIVER(cuMemAllocAsync, &address, 4 * length, stream);
  return address;
}

/* As a finalizer would. Its thread gets the error, so the free is not lost in our capture. */
static void a_capture_refuses_a_free(void) {
  const Vector to = filled(1);
  const Intrusion release = {.to_free = from_a_pool()};
  DRIVER(cuStreamSynchronize, stream);
  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, to, to, 1);
  const CUresult freed = on_another_thread(release);
  const abreast_status ended = abreast_take_capture(me, &taken);
  printf("The free gave %d, and the capture %d.\n", (int)freed, (int)ended);
  CHECK(freed != CUDA_SUCCESS && (ended == ABREAST_OK || ended == ABREAST_CAPTURE_SPOILT));
  CHECK(on_another_thread(release) == CUDA_SUCCESS);
}

int main(void) {
  const char* gpu = start_on_gpu();
  RUN(takes_a_launch_and_submits_it);
  RUN(launches_by_handle_beside_waits_for_the_gpu);
  RUN(can_try_a_spoilt_capture_again);
  RUN(a_capture_refuses_a_free);
  printf("All passed on %s.\n", gpu);
  return EXIT_SUCCESS;
}
