// 200 independent kernels of one block and about 10 ms, on the default stream.

#include "program.cuh"

constexpr int size = 1 << 16;

__global__ void churn(float* data, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    for (int turn = 0; turn < 4000; ++turn) data[i] = fmaf(data[i], 0.999f, 0.001f);
  }
}

int main() {
  std::vector<float*> data(200);
  for (float*& each : data) each = random_array(size);
  measure(data, size, [&] {
    for (float* each : data) churn<<<1, 64>>>(each, size);
  });
}
