"""What the Python programs here share. Each has one cause, on the lines marked `here`, and --fixed removes it."""

import sys
import time
from collections.abc import Callable

FIXED = "--fixed" in sys.argv

# A round takes about 2 ns.
SOURCE = """extern "C" __global__ void work(int rounds) {
  float x = threadIdx.x;
  for (int i = 0; i < rounds; ++i) x = x * 0.999f + 1;
  if (x == 0) __trap();
}"""


def print_milliseconds(run: Callable[[], object], wait: Callable[[], object]) -> None:
    wait()
    start = time.perf_counter()
    run()
    wait()
    print(1000 * (time.perf_counter() - start))
