// Chains on 24 streams are launched one chain after another. The fix launches them breadth-first.

#include "timing.cuh"

int main(int count, char** arguments) {
  constexpr int chains = 24;
  constexpr int links = 6;
  const bool fixed = is_fixed(count, arguments);
  const auto streams = make_streams(chains);
  work<<<1, 32>>>(1);

  const Stopwatch stopwatch;
  for (int launch = 0; launch < chains * links; ++launch)
    work<<<2, 64, 0, streams[fixed ? launch % chains : launch / links]>>>(1'000'000);  // here
  return stopwatch.finish();
}
