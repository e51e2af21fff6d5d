/* Another library's launches, captured on its stream and run on our lanes. */
#define _POSIX_C_SOURCE 200809L

#include "library.h"

static abreast_status end_capture(const abreast_operand* read, const abreast_operand* written) {
  const abreast_launch_options options = {.size = sizeof options,
                                          .reads = read,
                                          .read_count = read != NULL,
                                          .writes = written,
                                          .write_count = written != NULL};
  return abreast_end_capture(me, &options, NULL);
}

static void end_mix(Vector to, Vector from) {
  const abreast_operand read = borrowed(from);
  const abreast_operand written = borrowed(to);
  OK(end_capture(&read, &written));
}

static void mix(Vector to, Vector from, uint32_t k) {
  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, to, from, k);
  end_mix(to, from);
}

static void keeps_the_streams_order(void) {
  const Vector to = filled(0);
  const Vector from = filled(1);
  ran();
  mix(to, from, 2);
  launch_mix(stream, to, from, 1);
  mix(to, from, 5);
  CHECK(holds(to, (3 * (3 * 2 + 1) + 5) * ones));
  CHECK(ran().launches == 2);
}

static void reads_packed_arguments(void) {
  struct {
    State state;
    Vector to, from;
    uint32_t k;
  } packed = {state, filled(0), filled(1), 7};
  size_t size = sizeof packed.state + 2 * sizeof packed.to + sizeof packed.k;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  OK(abreast_begin_capture(me, stream));
  DRIVER(cuLaunchKernel, mix_kernel, 3, 1, 1, 128, 1, 1, 0, stream, NULL, extra);
  end_mix(packed.to, packed.from);
  CHECK(holds(packed.to, 7 * ones));
}

/* Whether the first of two launches on the library's one stream saw the second start. */
static int launches_meet(uint64_t nanoseconds) {
  const abreast_operand flags = zeroed_ints(2, ABREAST_PINNED_MEMORY);
  const abreast_operand saw = zeroed_ints(2, ABREAST_DEVICE_MEMORY);
  int* const flag = address_of(flags);
  int seen[2] = {0};
  for (int which = 0; which < 2; ++which) {
    const abreast_operand written = ints_in(saw.array, (size_t)which, 1);
    void* addresses[] = {flag + which, flag + 1 - which, address_of(written)};
    void* parameters[] = {&addresses[0], &addresses[1], &nanoseconds, &addresses[2]};
    OK(abreast_begin_capture(me, stream));
    DRIVER(cuLaunchKernel, meet_kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
    OK(end_capture(NULL, &written));
  }
  const abreast_operand to = on_host(seen, ABREAST_INT32, 2);
  OK(abreast_copy(me, &to, &saw, NULL));
  return seen[0] && seen[1];
}

static void overlaps_only_in_a_scope(void) {
  /* A kernel's first three steps are timed, which may hold up a hardware queue. */
  for (int round = 0; round < 2; ++round) CHECK(!launches_meet(20000000));
  if (is_fake) return; /* it runs one kernel at a time */
  OK(abreast_begin(me, ABREAST_CONCURRENT));
  CHECK(launches_meet(2000000000));
  OK(abreast_end(me, NULL));
}

static void runs_random_programs(void) {
  enum { count = 6, steps = 200 };
  Vector vectors[count];
  uint32_t model[count];
  for (int index = 0; index < count; ++index)
    vectors[index] = filled((unsigned char)index), model[index] = (uint32_t)index * ones;
  srand(1);
  ran();
  OK(abreast_begin(me, ABREAST_CONCURRENT));
  for (uint32_t step = 0; step < steps; ++step) {
    const int to = rand() % count;
    const int from = rand() % count;
    const int declared = rand() % 8;
    const abreast_operand written = borrowed(vectors[to]);
    OK(abreast_begin_capture(me, stream));
    launch_mix(stream, vectors[to], vectors[from], step);
    /* An array that is forgotten, or all of them, must still be ordered. */
    if (declared < 3) OK(end_capture(NULL, declared == 0 ? NULL : &written));
    if (declared >= 3) end_mix(vectors[to], vectors[from]);
    model[to] = 3 * model[to] + step * model[from];
  }
  CHECK(ran().launches == 0);
  OK(abreast_end(me, NULL));
  for (int index = 0; index < count; ++index) CHECK(holds(vectors[index], model[index]));
  const abreast_counters after = ran();
  CHECK(after.launches == steps && after.waits > 0);
}

static void issues_tasks_during_a_capture(void) {
  const Vector to = filled(0);
  const Vector from = filled(1);
  OK(abreast_begin(me, ABREAST_CONCURRENT));
  mix(to, from, 1);
  ran();
  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, from, from, 0);
  OK(abreast_end(me, NULL));
  CHECK(ran().launches == 1);
  OK(abreast_end_capture(me, NULL, NULL));
  CHECK(holds(to, ones) && holds(from, ones));
}

static void replays_in_a_plan(void) {
  const Vector to[] = {filled(0), filled(0)};
  const Vector from = filled(1);
  abreast_plan plan = 0;
  OK(abreast_begin(me, ABREAST_RECORD));
  mix(to[0], from, 1);
  mix(to[1], to[0], 1);
  OK(abreast_end(me, &plan));
  CHECK(holds(to[0], 0));
  ran();
  OK(abreast_run(me, plan, NULL));
  DRIVER(cuMemsetD8Async, from.data, 2, 4 * length, stream);
  OK(abreast_run(me, plan, NULL));
  CHECK(holds(to[0], 5 * ones) && holds(to[1], 8 * ones));
  CHECK(ran().replays == 2);
  OK(abreast_release(plan));
}

static void runs_on_reserved_sms(void) {
  const Vector to = filled(0);
  const Vector from = filled(1);
  abreast_reservation reservation = 0;
  uint32_t kept = 0;
  OK(abreast_reserve(me, 8, &reservation, &kept));
  CHECK(kept == 8);
  OK(abreast_begin(me, ABREAST_CONCURRENT));
  mix(to, from, 1);
  OK(abreast_begin(me, ABREAST_URGENT));
  mix(to, from, 1);
  OK(abreast_end(me, NULL));
  OK(abreast_end(me, NULL));
  CHECK(holds(to, 4 * ones));
  OK(abreast_release(reservation));
}

static void refuses_all_but_one_launch(void) {
  const Vector to = filled(1);
  abreast_caller other = 0;
  OK(abreast_open(&other));
  OK(abreast_use_device(other, "cuda:0"));
  ran();
  FAILS(abreast_begin_capture(me, NULL), ABREAST_ARGUMENT_ERROR, "default stream");
  OK(abreast_begin_capture(me, stream));
  FAILS(abreast_begin_capture(me, stream), ABREAST_STATE_ERROR, "open already");
  CHECK(abreast_begin_capture(other, stream) == ABREAST_STATE_ERROR);
  FAILS(end_capture(NULL, NULL), ABREAST_ARGUMENT_ERROR, "0 operations");

  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, to, to, 1);
  launch_mix(stream, to, to, 1);
  FAILS(end_capture(NULL, NULL), ABREAST_ARGUMENT_ERROR, "2 operations");

  OK(abreast_begin_capture(me, stream));
  DRIVER(cuMemsetD8Async, to.data, 0, 4 * length, stream);
  FAILS(end_capture(NULL, NULL), ABREAST_ARGUMENT_ERROR, "not a kernel");

  OK(abreast_begin_capture(other, stream));
  launch_mix(stream, to, to, 1);
  OK(abreast_release(other));
  CHECK(holds(to, ones) && ran().tasks == 0);
}

static void survives_a_spoilt_capture(void) {
  const Vector to = filled(1);
  OK(abreast_begin_capture(me, stream));
  launch_mix(stream, to, to, 1);
  CHECK(((CUresult(*)(CUstream))driver_function("cuStreamSynchronize"))(stream) != CUDA_SUCCESS);
  FAILS(end_capture(NULL, NULL), ABREAST_STATE_ERROR, "spoilt");
  mix(to, to, 1);
  CHECK(holds(to, 4 * ones));
}

static void print_the_cost(void) {
  enum { launches = 2000 };
  const Vector to = filled(0);
  const double start = microseconds();
  for (int launch = 0; launch < launches; ++launch) mix(to, to, 1);
  const double end = microseconds();
  CHECK(holds(to, 0));
  printf("A captured launch takes the host %.1f us.\n", (end - start) / launches);
}

int main(void) {
  const char* gpu = start_on_gpu();
  RUN(keeps_the_streams_order);
  RUN(reads_packed_arguments);
  RUN(runs_random_programs);
  RUN(issues_tasks_during_a_capture);
  RUN(replays_in_a_plan);
  RUN(refuses_all_but_one_launch);
  if (!is_fake) print_the_cost();
  RUN(overlaps_only_in_a_scope);
  RUN(runs_on_reserved_sms);
  RUN(survives_a_spoilt_capture);
  printf("All passed on %s.\n", gpu);
  return EXIT_SUCCESS;
}
