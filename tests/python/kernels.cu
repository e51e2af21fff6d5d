// The kernels of the Python tests. They run on every device.

__global__ void add(float* data, float amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

__global__ void add_from(float* to, const float* from) { to[threadIdx.x] += from[threadIdx.x]; }

__global__ void add_from_mutable(float* to, float* from) { to[threadIdx.x] += from[threadIdx.x]; }

__global__ void mix(unsigned* out, int n, const unsigned* in, int m, unsigned salt) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    out[i] = 31 * out[i] + salt + (m == 0 ? 0 : in[i % m]);
}

__global__ void store_numbers(double* out, signed char a, unsigned b, unsigned long long c, float d, bool e) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e;
}

__global__ void store_pair(float* out, float2 pair) { out[0] = pair.x, out[1] = pair.y; }

struct Target {
  float* data;
  float amount;
};

__global__ void add_to_target(Target target) { target.data[threadIdx.x] += target.amount; }

__global__ void shape(int* out) {
  extern __shared__ int scratch[];
  scratch[0] = gridDim.x * 100 + gridDim.y * 10 + gridDim.z;
  out[0] = scratch[0];
  out[1] = blockDim.x * 100 + blockDim.y * 10 + blockDim.z;
}

__constant__ float weights[2][2];
__device__ int calls;

__global__ void weigh(float* data) {
  data[threadIdx.x] *= weights[threadIdx.x / 2][threadIdx.x % 2];
  atomicAdd(&calls, 1);
}

// Runs until the host opens the gate.
__global__ void add_after_gate(float* data, const volatile int* gate) {
  while (*gate == 0) __nanosleep(1000);
  data[threadIdx.x] += 1;
}
