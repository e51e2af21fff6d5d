// ../unchanged/datasets.cu, batched by hand: one launch makes a step of every dataset.

#include "../unchanged/program.cuh"

constexpr int size = 400;
constexpr int steps = 100;
constexpr int rounds = 100;

__global__ void advance(float* const* datasets, int n, float gain) {
  float* const data = datasets[blockIdx.x];
  const int i = threadIdx.x;
  if (i < n) data[i] = data[i] * gain + 0.001f * i;
}

int main() {
  std::vector<float*> data(64);
  for (float*& each : data) each = random_array(size);
  float** table = nullptr;
  check(cudaMalloc(&table, data.size() * sizeof(float*)));
  check(cudaMemcpy(table, data.data(), data.size() * sizeof(float*), cudaMemcpyHostToDevice));
  measure(data, size, [&] {
    for (int round = 0; round < rounds; ++round) {
      for (int step = 0; step < steps; ++step) advance<<<data.size(), size>>>(table, size, 0.99999f);
      check(cudaDeviceSynchronize());
    }
  });
}
