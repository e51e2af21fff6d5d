// A message is packed behind the main kernel, and the next step needs it sent. The fix gives packing
// priority.

#include "timing.cuh"

int main(int count, char** arguments) {
  cudaStream_t interior = make_streams(1).front();
  cudaStream_t edge = make_streams(1, cudaStreamNonBlocking, is_fixed(count, arguments) ? -1 : 0).front();
  work<<<1, 32>>>(1);

  const Stopwatch stopwatch;
  for (int step = 0; step < 10; ++step) {
    work<<<100'000, 256, 0, interior>>>(4000);
    work<<<2, 256, 0, edge>>>(2000);    // here
    work<<<1, 32, 0, edge>>>(800'000);  // stands for the network
    cudaDeviceSynchronize();
  }
  return stopwatch.finish();
}
