// A small kernel on the default stream fences four others. The fix makes those non-blocking.

#include "timing.cuh"

int main(int count, char** arguments) {
  const auto streams =
      make_streams(4, is_fixed(count, arguments) ? cudaStreamNonBlocking : cudaStreamDefault);
  work<<<1, 32>>>(1);

  const Stopwatch stopwatch;
  for (int step = 0; step < 10; ++step) {
    for (cudaStream_t stream : streams) {
      work<<<4, 64, 0, stream>>>(500'000);  // here
      work<<<1, 32>>>(100);                 // here
    }
  }
  return stopwatch.finish();
}
