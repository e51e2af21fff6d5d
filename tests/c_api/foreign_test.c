/* Another library's kernels, launched by their handles: seeds, exceptions and refusals. Under
 * ABREAST_SERIAL=1 plans run task by task. */
#define _POSIX_C_SOURCE 200809L

#include <pthread.h>

#include "library.h"

static int is_serial;

static abreast_launch_options writing(const abreast_operand* written) {
  return (abreast_launch_options){
      .size = sizeof(abreast_launch_options), .writes = written, .write_count = 1};
}

/* to[index] = the seed */
static abreast_task draw(Vector to, uint32_t index, uint32_t has_seed) {
  const void* arguments[] = {&state, &to, &index};
  const size_t sizes[] = {sizeof state, sizeof to, sizeof index};
  const abreast_operand written = borrowed(to);
  const abreast_launch_options options = writing(&written);
  abreast_foreign_launch launch = foreign(draw_kernel, arguments, sizes, 3);
  abreast_task task;
  launch.has_seed = has_seed;
  OK(abreast_launch_foreign(me, &launch, &options, &task));
  return task;
}

/* to = 3 * to + from */
static void mix(Vector to, Vector from) {
  const uint32_t k = 1;
  const void* arguments[] = {&state, &to, &from, &k};
  const size_t sizes[] = {sizeof state, sizeof to, sizeof from, sizeof k};
  abreast_foreign_launch launch = foreign(mix_kernel, arguments, sizes, 4);
  launch.has_seed = 0;
  OK(abreast_launch_foreign(me, &launch, NULL, NULL));
}

/* Each run does total[0] = 3 * total[0] + its seed. */
static abreast_plan plan_that_sums(Vector total, uint32_t kind) {
  const Vector drawn = filled(0);
  abreast_plan plan = 0;
  OK(abreast_begin(me, kind));
  draw(drawn, 0, 1);
  mix(total, drawn);
  OK(abreast_end(me, &plan));
  return plan;
}

static void keeps_the_seed_outside_a_plan(void) {
  const Vector to = filled(0);
  const Vector from = filled(1);
  ran();
  state.seed = 41;
  launch_mix(stream, to, from, 1);
  draw(to, 0, 1);
  launch_mix(stream, to, from, 0);
  CHECK(values_of(to)[0] == 3 * 41 && values_of(to)[1] == 3 * ones);
  CHECK(ran().launches == 1);
}

/* No run is waited for, so a seed must not reach the runs that are queued already. */
static void gives_each_run_its_seeds(void) {
  enum { runs = 200 };
  const uint32_t kinds[] = {ABREAST_RECORD, ABREAST_RECORD_TUNED};
  for (int kind = 0; kind < 2; ++kind) {
    const Vector total = filled(0);
    const abreast_plan plan = plan_that_sums(total, kinds[kind]);
    uint32_t expected = 0;
    ran();
    for (uint32_t run = 0; run < runs; ++run) {
      const uint32_t seed = 2654435761U * run;
      OK(abreast_run_with_seeds(me, plan, &seed, 1, NULL));
      expected = 3 * expected + seed;
    }
    CHECK(values_of(total)[0] == expected);
    CHECK(is_serial ? ran().replays == 0 : ran().replays >= runs - 1);
    OK(abreast_release(plan));
  }
}

static void draws_seeds_itself_and_only_where_asked(void) {
  const Vector to = filled(0);
  abreast_plan plan = 0;
  uint32_t seen[4];
  state.seed = 7;
  OK(abreast_begin(me, ABREAST_RECORD));
  draw(to, 0, 1);
  draw(to, 1, 1);
  draw(to, 2, 0);
  OK(abreast_end(me, &plan));
  for (size_t run = 0; run < 2; ++run) {
    OK(abreast_run(me, plan, NULL));
    memcpy(&seen[2 * run], values_of(to), 2 * sizeof *seen);
    CHECK(values_of(to)[2] == 7);
  }
  for (int one = 0; one < 4; ++one) {
    for (int other = 0; other < one; ++other) CHECK(seen[one] != seen[other]);
  }
  OK(abreast_release(plan));
}

static void seeds_each_use_of_an_inner_plan(void) {
  const Vector total = filled(0);
  const abreast_plan inner = plan_that_sums(total, ABREAST_RECORD);
  const uint32_t seeds[] = {1, 10, 100};
  abreast_plan outer = 0;
  size_t count = 0;
  OK(abreast_begin(me, ABREAST_RECORD));
  OK(abreast_run(me, inner, NULL));
  FAILS(abreast_run_with_seeds(me, inner, seeds, 1, NULL), ABREAST_STATE_ERROR, "outer plan");
  OK(abreast_run(me, inner, NULL));
  OK(abreast_end(me, &outer));
  OK(abreast_count_seeds(me, outer, &count));
  CHECK(count == 2);
  FAILS(abreast_run_with_seeds(me, outer, seeds, 3, NULL), ABREAST_ARGUMENT_ERROR, "takes 2 seeds");
  FAILS(abreast_run_with_seeds(me, outer, NULL, 2, NULL), ABREAST_ARGUMENT_ERROR, "null");
  OK(abreast_run_with_seeds(me, outer, seeds, 2, NULL));
  OK(abreast_run_with_seeds(me, inner, seeds + 2, 1, NULL));
  CHECK(values_of(total)[0] == 3 * (3 * 1 + 10) + 100);
  OK(abreast_release(inner));
  OK(abreast_release(outer));
}

enum { racing_runs = 8, racers = 4 };

static void* run_with_equal_seeds(void* plan) {
  abreast_caller caller = 0;
  OK(abreast_open(&caller));
  for (uint32_t run = 0; run < racing_runs; ++run) {
    uint32_t seeds[32];
    for (int index = 0; index < 32; ++index) seeds[index] = (uint32_t)caller * racing_runs + run;
    OK(abreast_run_with_seeds(caller, *(abreast_plan*)plan, seeds, 32, NULL));
  }
  OK(abreast_wait_all(caller, ABREAST_FOREVER));
  OK(abreast_release(caller));
  return NULL;
}

static void keeps_threads_seeds_apart(void) {
  const Vector drawn = filled(0);
  const Vector total = filled(0);
  abreast_plan plan = 0;
  pthread_t threads[racers];
  OK(abreast_begin(me, ABREAST_RECORD));
  for (uint32_t index = 0; index < 32; ++index) draw(drawn, index, 1);
  mix(total, drawn);
  OK(abreast_end(me, &plan));
  for (int index = 0; index < racers; ++index)
    CHECK(pthread_create(&threads[index], NULL, run_with_equal_seeds, &plan) == 0);
  for (int index = 0; index < racers; ++index) CHECK(pthread_join(threads[index], NULL) == 0);
  const uint32_t* sums = values_of(total);
  for (int index = 0; index < 32; ++index) CHECK(sums[index] == sums[0] && sums[0] != 0);
  OK(abreast_release(plan));
}

/* Abreast.jl reads CUDA.jl's flag as soon as a wait returns. */
static void shows_a_kernels_flag_by_the_wait(void) {
  const Vector to = filled(0);
  volatile int* const flag = state.flag;
  abreast_plan plan = 0;
  OK(abreast_begin(me, ABREAST_RECORD));
  draw(to, length, 1);
  OK(abreast_end(me, &plan));
  for (int round = 0; round < 200; ++round) {
    abreast_task task;
    if (round % 2 == 0) task = draw(to, length, 1);
    if (round % 2 == 1) OK(abreast_run(me, plan, &task));
    OK(abreast_wait(me, task, ABREAST_FOREVER));
    CHECK(*flag == 1);
    *flag = 0;
  }
  OK(abreast_release(plan));
}

static void refuses_a_wrong_launch(void) {
  const Vector to = filled(0);
  const uint32_t index = 0;
  const void* arguments[] = {&state, &to, &index};
  const void* with_null[] = {&state, NULL, &index};
  const size_t sizes[] = {sizeof state, sizeof to, sizeof index};
  const size_t wrong_sizes[] = {sizeof state, sizeof to, 2};
  abreast_foreign_launch launch;
  ran();
#define REFUSED(change, words)                                \
  launch = foreign(draw_kernel, arguments, sizes, 3), change; \
  FAILS(abreast_launch_foreign(me, &launch, NULL, NULL), ABREAST_ARGUMENT_ERROR, words)
  REFUSED(launch.size = 8, "sizeof");
  REFUSED(launch.function = NULL, "`function`");
  REFUSED(launch.arguments = NULL, "`arguments`");
  REFUSED(launch.arguments = with_null, "`arguments[1]`");
  REFUSED(launch.argument_sizes = NULL, "`argument_sizes`");
  REFUSED(launch.argument_sizes = wrong_sizes, "parameter 3 has 4 bytes, and was given 2");
  REFUSED(launch.argument_count = 2, "takes 3 arguments");
  REFUSED(launch.seed_offset = 13, "does not lie in its first argument");
  REFUSED(launch.seed_offset = UINT32_MAX, "does not lie in its first argument");
  REFUSED(launch.grid[1] = 0, "is empty");
  REFUSED(launch.block[0] = 2048, "too large");
  REFUSED(launch.shared_bytes = 1 << 20, "shared memory");
  CHECK(ran().tasks == 0);
  OK(abreast_use_device(me, "cpu"));
  REFUSED(launch.has_seed = 0, "only on a GPU");
  OK(abreast_use_device(me, "cuda:0"));
}

static void print_the_costs(void) {
  enum { launches = 100, runs = 100 };
  const Vector to = filled(0);
  double start = microseconds();
  for (int launch = 0; launch < 2000; ++launch) draw(to, 0, 1);
  printf("A launch by its handle takes the host %.1f us.\n", (microseconds() - start) / 2000);
  for (uint32_t has_seed = 0; has_seed < 2; ++has_seed) {
    abreast_plan plan = 0;
    OK(abreast_begin(me, ABREAST_RECORD));
    for (uint32_t index = 0; index < launches; ++index) draw(to, index, has_seed);
    OK(abreast_end(me, &plan));
    OK(abreast_run(me, plan, NULL));
    OK(abreast_wait_all(me, ABREAST_FOREVER));
    start = microseconds();
    for (int run = 0; run < runs; ++run) OK(abreast_run(me, plan, NULL));
    OK(abreast_wait_all(me, ABREAST_FOREVER));
    printf("A launch in a plan takes %.2f us %s a seed.\n", (microseconds() - start) / (launches * runs),
           has_seed ? "with" : "without");
    OK(abreast_release(plan));
  }
}

int main(void) {
  const char* gpu = start_on_gpu();
  const char* serial = getenv("ABREAST_SERIAL");
  is_serial = serial != NULL && strcmp(serial, "1") == 0;
  RUN(keeps_the_seed_outside_a_plan);
  RUN(gives_each_run_its_seeds);
  RUN(draws_seeds_itself_and_only_where_asked);
  RUN(seeds_each_use_of_an_inner_plan);
  RUN(keeps_threads_seeds_apart);
  RUN(shows_a_kernels_flag_by_the_wait);
  RUN(refuses_a_wrong_launch);
  if (!is_fake) print_the_costs();
  printf("All passed on %s.\n", gpu);
  return EXIT_SUCCESS;
}
