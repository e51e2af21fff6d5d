/* The C interface on the default device. Its arguments are the stalled solver's trace, and the version. */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <pthread.h>

#include "checks.h"

static const char* const source =
    "__global__ void add(int* data, int amount) { data[threadIdx.x] += amount; }\n"
    "__global__ void add_from(int* to, int* from) { to[threadIdx.x] += from[threadIdx.x]; }\n"
    "struct Pair { int* to; int value; };\n"
    "__global__ void assign(Pair p) { p.to[0] = p.value * SCALE; }\n"
    "__global__ void after_gate(int* data, const volatile int* gate) {\n"
    "  while (*gate == 0) __nanosleep(1000);\n"
    "  data[0] += 1;\n"
    "}\n";
static const uint32_t one[3] = {1, 1, 1};
static const uint32_t four[3] = {4, 1, 1};
static const char* trace;
static const char* version;
static abreast_kernel add;

static abreast_kernel kernel_named(const char* name) {
  const char* const options[] = {"-DSCALE=2"};
  const abreast_source given = {
      .size = sizeof given, .text = source, .name = name, .options = options, .option_count = 1};
  abreast_kernel kernel = 0;
  OK(abreast_compile(me, &given, &kernel));
  return kernel;
}

static abreast_status add_to(abreast_caller caller, abreast_operand data, int64_t amount,
                             abreast_task* task) {
  const abreast_operand arguments[] = {data, on_host(&amount, ABREAST_INT64, 1)};
  return abreast_launch(caller, add, one, four, arguments, 2, NULL, task);
}

static int first_of(abreast_operand elements) {
  int value = -1;
  const abreast_operand to = on_host(&value, ABREAST_INT32, 1);
  elements.count = 1;
  OK(abreast_copy(me, &to, &elements, NULL));
  return value;
}

static void gives_its_versions(void) {
  CHECK(abreast_interface() == ABREAST_INTERFACE);
  CHECK(strcmp(abreast_version(), version) == 0);
}

static void copies_and_launches(void) {
  const abreast_operand data = zeroed_ints(8, ABREAST_DEVICE_MEMORY);
  const abreast_operand low = ints_in(data.array, 0, 4);
  const abreast_operand high = ints_in(data.array, 4, 4);
  int values[8] = {1, 2, 3, 4};
  const abreast_operand some = on_host(values, ABREAST_INT32, 4);
  const abreast_operand all = on_host(values, ABREAST_INT32, 8);
  OK(abreast_copy(me, &low, &some, NULL));
  OK(abreast_copy(me, &high, &low, NULL));
  OK(add_to(me, high, 10, NULL));
  OK(abreast_copy(me, &all, &data, NULL));
  CHECK(memcmp(values, (int[]){1, 2, 3, 4, 11, 12, 13, 14}, sizeof values) == 0);

  const struct {
    void* to;
    int value;
  } pair = {address_of(high), 21};
  const abreast_operand argument = on_host(&pair, ABREAST_STRUCT(sizeof pair), 1);
  const abreast_launch_options options = {.size = sizeof options, .writes = &high, .write_count = 1};
  OK(abreast_launch(me, kernel_named("assign"), one, one, &argument, 1, &options, NULL));
  CHECK(first_of(high) == 42);
}

static void batches_in_a_scope(void) {
  const abreast_operand data = zeroed_ints(4 * 16, ABREAST_DEVICE_MEMORY);
  const abreast_kernel add_from = kernel_named("add_from");
  OK(add_to(me, ints_in(data.array, 0, 4), 5, NULL));
  OK(abreast_wait_all(me, ABREAST_FOREVER));
  ran();
  OK(abreast_begin(me, ABREAST_CONCURRENT));
  for (size_t part = 1; part < 16; ++part) {
    abreast_operand arguments[] = {ints_in(data.array, 4 * part, 4), ints_in(data.array, 0, 4)};
    arguments[1].only_read = 1;
    OK(abreast_launch(me, add_from, one, four, arguments, 2, NULL, NULL));
  }
  CHECK(ran().batches == 0);
  OK(abreast_end(me, NULL));
  const abreast_counters after = ran();
  CHECK(after.batches == 1 && after.batched_launches == 15 && after.launches == 0);
  CHECK(first_of(ints_in(data.array, 60, 1)) == 5);
}

static void urgent_work_is_not_held(void) {
  const abreast_operand data = zeroed_ints(8, ABREAST_DEVICE_MEMORY);
  abreast_reservation reservation = 0;
  abreast_reservation second = 0;
  abreast_device device = {.size = sizeof device};
  uint32_t kept = 99;
  OK(abreast_get_device(me, &device));
  OK(abreast_reserve(me, 2, &reservation, &kept));
  CHECK(kept == (device.is_gpu ? 2 : 0));
  FAILS(abreast_reserve(me, 2, &second, NULL), ABREAST_STATE_ERROR, "has a reservation already");
  ran();
  OK(abreast_begin(me, ABREAST_CONCURRENT));
  OK(add_to(me, ints_in(data.array, 0, 4), 1, NULL));
  CHECK(ran().launches == 0);
  OK(abreast_begin(me, ABREAST_URGENT));
  OK(add_to(me, ints_in(data.array, 4, 4), 1, NULL));
  CHECK(ran().launches == 1);
  OK(abreast_end(me, NULL));
  OK(abreast_flush(me));
  CHECK(ran().launches == 1);
  OK(abreast_end(me, NULL));
  OK(abreast_release(reservation));
  OK(abreast_reserve(me, 2, &second, NULL));
  OK(abreast_release(second));
}

static void plans_keep_their_arrays(void) {
  const abreast_operand data = zeroed_ints(4, ABREAST_DEVICE_MEMORY);
  const abreast_operand total = zeroed_ints(4, ABREAST_DEVICE_MEMORY);
  abreast_plan plan = 0;
  abreast_task task = {{0}};
  const char* text = NULL;
  OK(abreast_begin(me, ABREAST_RECORD));
  FAILS(abreast_begin(me, ABREAST_RECORD), ABREAST_STATE_ERROR, "inside record");
  OK(add_to(me, data, 3, &task));
  OK(abreast_copy(me, &total, &data, NULL));
  FAILS(abreast_wait(me, task, ABREAST_FOREVER), ABREAST_STATE_ERROR, "only recorded");
  OK(abreast_end(me, &plan));
  CHECK(first_of(data) == 0);
  OK(abreast_release(data.array));
  ran();
  for (int run = 0; run < 3; ++run) OK(abreast_run(me, plan, &task));
  OK(abreast_wait(me, task, ABREAST_FOREVER));
  CHECK(ran().replays == 3 && first_of(total) == 9);
  size_t runs = 0;
  const abreast_operand flag = ints_in(total.array, 0, 1);
  OK(abreast_repeat(me, plan, 4, NULL, &runs, NULL));
  CHECK(runs == 4 && first_of(total) == 21);
  OK(abreast_repeat(me, plan, 4, &flag, &runs, &task));
  CHECK(runs == 1 && first_of(total) == 24);
  FAILS(abreast_repeat(me, plan, 4, &total, NULL, NULL), ABREAST_ARGUMENT_ERROR, "until has 4 elements");
  OK(abreast_describe(me, plan, ABREAST_TEXT, &text));
  CHECK(strstr(text, "add") != NULL);
  OK(abreast_release(plan));
  FAILS(abreast_run(me, plan, NULL), ABREAST_BAD_HANDLE, "This plan has been released");
}

static void waits_give_up_in_time(void) {
  const abreast_operand arguments[] = {zeroed_ints(1, ABREAST_DEVICE_MEMORY),
                                       zeroed_ints(1, ABREAST_PINNED_MEMORY)};
  volatile int* gate = address_of(arguments[1]);
  abreast_caller other = 0;
  abreast_task task = {{0}};
  OK(abreast_open(&other));
  OK(abreast_wait_all(me, ABREAST_FOREVER));
  OK(abreast_launch(me, kernel_named("after_gate"), one, one, arguments, 2, NULL, &task));
  CHECK(abreast_wait(me, task, 0) == ABREAST_NOT_READY);
  CHECK(abreast_wait_for(me, &arguments[0], 1000) == ABREAST_NOT_READY);
  abreast_operand only_read = arguments[1];
  CHECK(abreast_wait_for(me, &only_read, 0) == ABREAST_NOT_READY);
  only_read.only_read = 1;
  OK(abreast_wait_for(me, &only_read, 0));
  CHECK(abreast_wait_all(me, 1000) == ABREAST_NOT_READY);
  OK(abreast_wait_all(other, ABREAST_FOREVER));
  *gate = 1;
  OK(abreast_wait(other, task, 60000000));
  OK(abreast_wait_all(me, 0));
  CHECK(first_of(arguments[0]) == 1);
  OK(abreast_release(other));
}

static void* fail_and_add(void* data) {
  CHECK(add_to(me, *(abreast_operand*)data, 1, NULL) == ABREAST_OK);
  CHECK(add_to(me, *(abreast_operand*)data, INT64_MAX, NULL) == ABREAST_ARGUMENT_ERROR);
  return NULL;
}

static void a_caller_moves_between_threads(void) {
  abreast_operand data = zeroed_ints(4, ABREAST_DEVICE_MEMORY);
  pthread_t thread;
  ran();
  OK(abreast_begin(me, ABREAST_CONCURRENT));
  CHECK(pthread_create(&thread, NULL, fail_and_add, &data) == 0 && pthread_join(thread, NULL) == 0);
  CHECK(strstr(abreast_message(me), "add: argument 2") != NULL);
  CHECK(ran().launches == 0);
  OK(abreast_end(me, NULL));
  CHECK(ran().launches == 1 && first_of(data) == 1);
}

static void releasing_a_caller_ends_its_scopes(void) {
  const abreast_operand data = zeroed_ints(4, ABREAST_DEVICE_MEMORY);
  abreast_caller other = 0;
  ran();
  OK(abreast_open(&other));
  OK(abreast_begin(other, ABREAST_CONCURRENT));
  OK(add_to(other, data, 1, NULL));
  OK(abreast_release(other));
  CHECK(ran().launches == 1);
  CHECK(abreast_flush(other) == ABREAST_BAD_HANDLE && strstr(abreast_message(other), "released") != NULL);
}

static void refuses_bad_handles(void) {
  abreast_operand data = zeroed_ints(4, ABREAST_DEVICE_MEMORY);
  abreast_task task = {{0}};
  OK(abreast_wait(me, task, 0));
  OK(add_to(me, data, 1, &task));
  task.opaque[0] += 1U << 20;
  FAILS(abreast_wait(me, task, 0), ABREAST_BAD_HANDLE, "not a task");
  FAILS(abreast_run(me, data.array, NULL), ABREAST_BAD_HANDLE, "as the plan is the handle of some array");
  FAILS(abreast_run(me, 12345, NULL), ABREAST_BAD_HANDLE, "0x3039");
  OK(abreast_release(data.array));
  CHECK(abreast_release(data.array) == ABREAST_BAD_HANDLE);
  OK(abreast_release(0));
  CHECK(zeroed_ints(4, ABREAST_DEVICE_MEMORY).array != data.array);
  FAILS(add_to(me, data, 1, NULL), ABREAST_BAD_HANDLE, "This array has been released");
  CHECK(abreast_flush(0) == ABREAST_BAD_HANDLE && abreast_open(NULL) == ABREAST_ARGUMENT_ERROR);
}

static void refuses_bad_operands(void) {
  const abreast_operand data = zeroed_ints(4, ABREAST_DEVICE_MEMORY);
  const int values[4] = {0};
  abreast_operand bad = ints_in(data.array, 1, 4);
  ran();
  FAILS(add_to(me, bad, 1, NULL), ABREAST_ARGUMENT_ERROR, "covers 16 bytes from byte 4 of an array of 16");
  bad.count = (size_t)-1;
  FAILS(add_to(me, bad, 1, NULL), ABREAST_ARGUMENT_ERROR, "negative");
  bad.count = 1, bad.offset = 2;
  FAILS(add_to(me, bad, 1, NULL), ABREAST_ARGUMENT_ERROR, "not aligned");
  bad = data, bad.type = ABREAST_FLOAT32;
  FAILS(add_to(me, bad, 1, NULL), ABREAST_ARGUMENT_ERROR, "add: argument 1 is a float32 array");
  bad.type = 99;
  FAILS(add_to(me, bad, 1, NULL), ABREAST_ARGUMENT_ERROR, "unknown type 99");
  bad = data, bad.where = 0;
  FAILS(add_to(me, bad, 1, NULL), ABREAST_ARGUMENT_ERROR, "where it is");
  bad.where = ABREAST_BORROWED, bad.data = (void*)4096;
  FAILS(add_to(me, bad, 1, NULL), ABREAST_ARGUMENT_ERROR, "cannot reach");
  FAILS(add_to(me, on_host(values, ABREAST_INT32, 4), 1, NULL), ABREAST_ARGUMENT_ERROR,
        "4 values on the host");
  FAILS(add_to(me, on_host(NULL, ABREAST_INT32, 1), 1, NULL), ABREAST_ARGUMENT_ERROR, "null");
  bad = on_host(values, ABREAST_FLOAT32, 4);
  FAILS(abreast_copy(me, &data, &bad, NULL), ABREAST_ARGUMENT_ERROR, "the source holds float32");
  FAILS(abreast_zero(me, &bad, NULL), ABREAST_ARGUMENT_ERROR, "on the host");
  FAILS(abreast_launch(me, add, one, NULL, &data, 1, NULL, NULL), ABREAST_ARGUMENT_ERROR, "`block`");
  FAILS(abreast_launch(me, add, one, one, NULL, 2, NULL, NULL), ABREAST_ARGUMENT_ERROR, "`arguments`");
  FAILS(abreast_launch(me, add, one, one, &data, 1, NULL, NULL), ABREAST_ARGUMENT_ERROR, "takes 2 arguments");
  CHECK(ran().tasks == 0);
}

static void gives_each_error_its_status(void) {
  abreast_source given = {.size = sizeof given, .text = "__global__ void broken() { nonsense; }"};
  abreast_handle made = 7;
  FAILS(abreast_compile(me, &given, &made), ABREAST_COMPILE_ERROR, "nonsense");
  given.path = "missing.cu";
  FAILS(abreast_compile(me, &given, &made), ABREAST_ARGUMENT_ERROR, "just one");
  FAILS(abreast_allocate(me, (size_t)1 << 60, ABREAST_DEVICE_MEMORY, &made), ABREAST_OUT_OF_MEMORY, "");
  FAILS(abreast_explain(me, "missing.json", NULL, &made), ABREAST_TRACE_ERROR, "missing.json");
  FAILS(abreast_use_device(me, "tpu"), ABREAST_ARGUMENT_ERROR, "cuda:N");
  FAILS(abreast_begin(me, 0), ABREAST_ARGUMENT_ERROR, "no kind of scope");
  FAILS(abreast_end(me, NULL), ABREAST_STATE_ERROR, "No scope is open");
  FAILS(abreast_end_capture(me, NULL, NULL), ABREAST_STATE_ERROR, "No capture is open");
  CHECK(made == 7);
  OK(abreast_use_device(me, "cpu"));
  FAILS(abreast_begin_capture(me, &made), ABREAST_ARGUMENT_ERROR, "only on a GPU");
  OK(abreast_use_device(me, NULL));
}

static void structs_may_grow(void) {
  struct {
    abreast_source known;
    uint64_t later;
  } newer = {{.size = sizeof newer, .text = "__global__ void nothing() {}"}, 1};
  abreast_kernel kernel = 0;
  FAILS(abreast_compile(me, &newer.known, &kernel), ABREAST_ARGUMENT_ERROR, "Install a later release");
  newer.later = 0;
  OK(abreast_compile(me, &newer.known, &kernel));
  newer.known.size = 0;
  FAILS(abreast_compile(me, &newer.known, &kernel), ABREAST_ARGUMENT_ERROR, "sizeof");
}

static void computes_a_covariance(void) {
  const float values[] = {1, 2, 3, 2, 4, 9};
  const double expected[2][4] = {{7.0 / 3, 14.0 / 3, 14.0 / 3, 49.0 / 3}, {1, 3.5, 3.5, 13}};
  const abreast_operand given = on_host(values, ABREAST_FLOAT32, 6);
  abreast_cov_options shape = {.size = sizeof shape, .variables = 2, .observations = 3, .ddof = 1};
  abreast_array matrix = 0;
  for (shape.by_variable = 0; shape.by_variable < 2; ++shape.by_variable) {
    double found[4];
    OK(abreast_covariance(me, &given, &shape, &matrix));
    const abreast_operand to = on_host(found, ABREAST_FLOAT64, 4);
    const abreast_operand from = {
        .where = ABREAST_IN_ARRAY, .type = ABREAST_FLOAT64, .count = 4, .array = matrix};
    OK(abreast_copy(me, &to, &from, NULL));
    for (int index = 0; index < 4; ++index)
      CHECK(fabs(found[index] - expected[shape.by_variable][index]) < 1e-6);
  }
  shape.observations = 4;
  FAILS(abreast_covariance(me, &given, &shape, &matrix), ABREAST_ARGUMENT_ERROR, "not 4 observations");
}

static void explains_a_trace(void) {
  abreast_report report = 0;
  abreast_finding finding = {.size = sizeof finding};
  size_t count = 0;
  const char* text = NULL;
  OK(abreast_explain(me, trace, NULL, &report));
  OK(abreast_count_findings(me, report, &count));
  OK(abreast_get_finding(me, report, 0, &finding));
  CHECK(strcmp(finding.cause, "host-sync") == 0 && finding.speedup > 3 && finding.assumes_independence);
  CHECK(strstr(finding.location, "stalled_solver.py") != NULL);
  FAILS(abreast_get_finding(me, report, count, &finding), ABREAST_ARGUMENT_ERROR, "There is no finding");
  OK(abreast_describe(me, report, ABREAST_JSON, &text));
  CHECK(text[0] == '{' && strstr(text, "\"host-sync\"") != NULL);
  OK(abreast_describe(me, report, ABREAST_HTML, &text));
  CHECK(strstr(text, "<html") != NULL);

  const double late = 1e6;
  const abreast_explain_options options = {.size = sizeof options, .from_ms = &late};
  FAILS(abreast_explain(me, trace, &options, &report), ABREAST_ARGUMENT_ERROR, "");
}

static void profiles_its_tasks(void) {
  const abreast_operand data = zeroed_ints(4, ABREAST_DEVICE_MEMORY);
  abreast_profile profile = 0;
  abreast_report report = 0;
  const char* text = NULL;
  OK(abreast_begin_profile(me, &profile));
  for (int step = 0; step < 3; ++step) OK(add_to(me, data, 1, NULL));
  OK(abreast_end_profile(me, profile, NULL, &report));
  OK(abreast_release(profile));
  OK(abreast_describe(me, report, ABREAST_TEXT, &text));
  CHECK(strstr(text, "3 kernels") != NULL);
}

int main(int count, char** arguments) {
  OK(abreast_open(&me));
  CHECK(count == 3);
  trace = arguments[1];
  version = arguments[2];
  add = kernel_named("add");
  RUN(gives_its_versions);
  RUN(copies_and_launches);
  RUN(batches_in_a_scope);
  RUN(plans_keep_their_arrays);
  RUN(urgent_work_is_not_held);
  RUN(waits_give_up_in_time);
  RUN(a_caller_moves_between_threads);
  RUN(releasing_a_caller_ends_its_scopes);
  RUN(refuses_bad_handles);
  RUN(refuses_bad_operands);
  RUN(gives_each_error_its_status);
  RUN(structs_may_grow);
  RUN(computes_a_covariance);
  RUN(explains_a_trace);
  RUN(profiles_its_tasks);
  puts("All passed.");
  return EXIT_SUCCESS;
}
