// The kernels of the runtime's tests. They run on every device.

// Slow in proportion to `rounds`, and sensitive to order: `in` must not overlap `out`.
__device__ void mix_into(unsigned* out, int n, const unsigned* in, int m, unsigned salt, int rounds) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    unsigned value = out[i];
    for (int round = 0; round < rounds; ++round) value = (value ^ (value >> 15)) * 2654435761U + 1;
    out[i] = 31 * value + salt + (m == 0 ? 0 : in[i % m]);
  }
}

__global__ void mix(unsigned* out, int n, const unsigned* in, int m, unsigned salt, int rounds) {
  mix_into(out, n, in, m, salt, rounds);
}

struct Spans {
  unsigned* out;
  const unsigned* in;
  int n;
  int m;
};

__global__ void mix_spans(Spans spans, unsigned salt, int rounds) {
  mix_into(spans.out, spans.n, spans.in, spans.m, salt, rounds);
}

__global__ void add(int* data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

__global__ void add_from(int* to, const int* from) { to[threadIdx.x] += from[threadIdx.x]; }

__global__ void add_from_mutable(int* to, int* from) { to[threadIdx.x] += from[threadIdx.x]; }

__global__ void add_through(int** table, int amount) { table[0][threadIdx.x] += amount; }

__global__ void add_to_either(int* one, int* other, bool to_one) { (to_one ? one : other)[threadIdx.x] += 1; }

__global__ void add_through_const(const int* data) { const_cast<int*>(data)[threadIdx.x] += 1; }

__global__ void add_at(unsigned long long address) { reinterpret_cast<int*>(address)[threadIdx.x] += 1; }

struct Link {
  int* to;
};

__global__ void add_by_link(const Link* link) { link->to[threadIdx.x] += 1; }

struct Line {
  int slope;
  int offset;
  long long stride;
};

__device__ int heights[4] = {1, 2, 3, 4};

__global__ void add_line(int* data, Line line) {
  data[threadIdx.x * line.stride] += line.slope * heights[threadIdx.x] + line.offset;
}

// Runs until the host opens the gate.
__global__ void add_after_gate(int* data, const volatile int* gate) {
  while (*gate == 0) __nanosleep(1000);
  data[0] += 1;
}

__global__ void store_numbers(double* out, signed char a, unsigned short b, long long c, float d, double e,
                              bool f) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f;
}

__global__ void first_of_four(float* out, const float4* in) { out[threadIdx.x] = in[threadIdx.x].x; }

__global__ void __launch_bounds__(64) bounded(int* data) { data[threadIdx.x] = 1; }

__global__ void trap() { __trap(); }

__global__ void count_to(int* count, int* done, int limit) { *done = ++*count >= limit; }
