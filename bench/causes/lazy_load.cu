// Eight kernels are each loaded at their first launch, beside running work. The fix loads them beforehand.

#include "timing.cuh"

int main(int count, char** arguments) {
  const std::vector<void (*)(int)> kernels{work<1>, work<2>, work<3>, work<4>,
                                           work<5>, work<6>, work<7>, work<8>};
  const auto streams = make_streams(kernels.size());
  if (is_fixed(count, arguments)) {
    for (const auto kernel : kernels) kernel<<<1, 32>>>(1);
  }

  const Stopwatch stopwatch;
  for (std::size_t each = 0; each < kernels.size(); ++each)
    kernels[each]<<<4, 64, 0, streams[each]>>>(2'000'000);  // here
  return stopwatch.finish();
}
