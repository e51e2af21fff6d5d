// The benchmarks' kernels: built by nvcc for the baselines, and embedded for abreast.
// Each changes its data in a way that shows whether it ran, and in the right order.

namespace {

__device__ unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__device__ unsigned& own_element(unsigned* data) { return data[blockIdx.x * blockDim.x + threadIdx.x]; }

__global__ void tiny(unsigned* data, unsigned salt) { own_element(data) = 3 * own_element(data) + salt; }

// A name for each use, since a runtime learns a kernel's duration by its name.
template <int use>
__global__ void timed(unsigned* data, unsigned salt, unsigned microseconds) {
  const unsigned before = own_element(data);
  for (const auto start = now_ns(); now_ns() - start < 1000ULL * microseconds;) {
  }
  own_element(data) = 3 * before + salt;
}

// The loop's result is never 0, but the compiler cannot know that.
__global__ void full(unsigned* data, unsigned salt, unsigned rounds) {
  float x = 1 + threadIdx.x;
  for (unsigned round = 0; round < rounds; ++round) x = x * 0.999F + 1;
  own_element(data) = 3 * own_element(data) + (x == 0 ? 0 : salt);
}

}  // namespace
