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

// Each thread takes what another left.
__global__ void mirrored(unsigned* data, unsigned salt) {
  unsigned& element = data[(blockIdx.x + 1) * blockDim.x - 1 - threadIdx.x];
  element = 3 * element + salt;
}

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

constexpr int vectors_a_thread = 4;

// Bound by memory: it reads and writes each element once.
__global__ void sweep(unsigned* data, unsigned salt, unsigned /*amount*/) {
  uint4* const own =
      reinterpret_cast<uint4*>(data) + 1ULL * blockIdx.x * blockDim.x * vectors_a_thread + threadIdx.x;
  uint4 v[vectors_a_thread];
  for (int i = 0; i < vectors_a_thread; ++i) v[i] = own[i * blockDim.x];
  for (int i = 0; i < vectors_a_thread; ++i)
    own[i * blockDim.x] = {3 * v[i].x + salt, 3 * v[i].y + salt, 3 * v[i].z + salt, 3 * v[i].w + salt};
}

// Adds the dot product of two vectors of `amount` elements to data[0]. They start at data[4].
__global__ void dot(unsigned* data, unsigned /*salt*/, unsigned amount) {
  const uint4* const a = reinterpret_cast<const uint4*>(data) + 1;
  const uint4* const b = a + amount / 4;
  unsigned sum = 0;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < amount / 4; i += gridDim.x * blockDim.x)
    sum += a[i].x * b[i].x + a[i].y * b[i].y + a[i].z * b[i].z + a[i].w * b[i].w;
  for (int distance = 16; distance != 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(data, sum);
}

}  // namespace
