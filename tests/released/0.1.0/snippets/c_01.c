#include <abreast/abreast.h>
#include <stdio.h>
#include <stdlib.h>

static abreast_caller me;

static void check(abreast_status status) {
  if (status == ABREAST_OK) return;
  fprintf(stderr, "%s\n", abreast_message(me));
  exit(EXIT_FAILURE);
}

int main(void) {
  check(abreast_open(&me));

  const abreast_source source = {
      .size = sizeof source, .text = "__global__ void add(float* d, float k) { d[threadIdx.x] += k; }"};
  abreast_kernel add;
  check(abreast_compile(me, &source, &add));

  abreast_operand all = {.where = ABREAST_IN_ARRAY, .type = ABREAST_FLOAT32, .count = 64 * 32};
  check(abreast_allocate(me, all.count * sizeof(float), ABREAST_DEVICE_MEMORY, &all.array));
  check(abreast_zero(me, &all, NULL));

  const uint32_t grid[3] = {1, 1, 1}, block[3] = {32, 1, 1};
  check(abreast_begin(me, ABREAST_CONCURRENT));
  for (int part = 0; part < 64; ++part) {
    abreast_operand arguments[2] = {all, {.where = ABREAST_ON_HOST, .type = ABREAST_INT32, .count = 1, .data = &part}};
    arguments[0].offset = part * 32 * sizeof(float);
    arguments[0].count = 32;
    check(abreast_launch(me, add, grid, block, arguments, 2, NULL, NULL));
  }
  check(abreast_end(me, NULL));

  float values[64 * 32];
  const abreast_operand here = {.where = ABREAST_ON_HOST, .type = ABREAST_FLOAT32, .count = 64 * 32, .data = values};
  check(abreast_copy(me, &here, &all, NULL));

  abreast_counters counters = {.size = sizeof counters};
  check(abreast_get_counters(me, &counters));
  printf("%g, from %d launches in %d batch\n", values[64 * 32 - 1], (int)counters.batched_launches, (int)counters.batches);
  check(abreast_release(all.array));
}
