/* What the C tests share. The first check that fails ends the program. */
#ifndef ABREAST_TESTS_CHECKS_H
#define ABREAST_TESTS_CHECKS_H

#include <abreast/abreast.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static abreast_caller me;

static inline void check_at(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "Line %d: %s\nThe last message: %s\n", line, text, abreast_message(me));
  exit(EXIT_FAILURE);
}

#define CHECK(condition) check_at((condition) != 0, #condition, __LINE__)
#define OK(call) CHECK((call) == ABREAST_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && *abreast_message(me) != 0)
#define RUN(test) (printf("%s\n", #test), fflush(stdout), test())

static inline abreast_operand on_host(const void* data, uint32_t type, size_t count) {
  return (abreast_operand){.where = ABREAST_ON_HOST, .type = type, .count = count, .data = data};
}

static inline abreast_operand ints_in(abreast_array array, size_t first, size_t count) {
  return (abreast_operand){
      .where = ABREAST_IN_ARRAY, .type = ABREAST_INT32, .count = count, .array = array, .offset = 4 * first};
}

static inline abreast_operand zeroed_ints(size_t count, uint32_t memory) {
  abreast_array array = 0;
  OK(abreast_allocate(me, 4 * count, memory, &array));
  const abreast_operand all = ints_in(array, 0, count);
  OK(abreast_zero(me, &all, NULL));
  OK(abreast_wait_for(me, &all, ABREAST_FOREVER));
  return all;
}

static inline void* address_of(abreast_operand elements) {
  void* start = NULL;
  OK(abreast_get_address(me, elements.array, &start));
  return (char*)start + elements.offset;
}

/* What has run since the last call. */
static inline abreast_counters ran(void) {
  static abreast_counters before;
  abreast_counters now = {.size = sizeof now};
  OK(abreast_get_counters(me, &now));
  const abreast_counters since = {.tasks = now.tasks - before.tasks,
                                  .launches = now.launches - before.launches,
                                  .batches = now.batches - before.batches,
                                  .batched_launches = now.batched_launches - before.batched_launches,
                                  .replays = now.replays - before.replays,
                                  .waits = now.waits - before.waits};
  before = now;
  return since;
}

#endif
