// The steps of conjugate gradients, preconditioned by the diagonal d. Below, z is r / d.

#define FOR_EACH(i, count) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

__device__ void add_to(double* total, double part) {
  for (int distance = 16; distance > 0; distance /= 2) part += __shfl_down_sync(~0U, part, distance);
  if (threadIdx.x % 32 == 0 && part != 0) atomicAdd(total, part);
}

// Once the residual is exactly 0, further steps change nothing.
__device__ double ratio(double above, double below) { return below > 0 ? above / below : 0; }

// q = A p, and p . q, for `count` rows from `first` on.
__global__ void multiply(double* q, double* pq, const double* p, const int* starts, const int* columns,
                         const double* values, int first, int count) {
  double part = 0;
  FOR_EACH(i, count) {
    double sum = 0;
    for (int k = starts[first + i]; k < starts[first + i + 1]; ++k) sum += values[k] * p[columns[k]];
    q[i] = sum;
    part += sum * p[first + i];
  }
  add_to(pq, part);
}

// Moves u along p, and finds the new r . z.
__global__ void step(double* u, double* r, double* next_rz, const double* p, const double* q, const double* d,
                     const double* rz, const double* pq, int count) {
  const double alpha = ratio(*rz, pq[0] + pq[1]);
  double part = 0;
  FOR_EACH(i, count) {
    u[i] += alpha * p[i];
    r[i] -= alpha * q[i];
    part += r[i] * r[i] / d[i];
  }
  add_to(next_rz, part);
}

__global__ void turn(double* p, const double* r, const double* d, const double* rz, const double* next_rz,
                     int count) {
  const double beta = ratio(*next_rz, *rz);
  FOR_EACH(i, count) p[i] = r[i] / d[i] + beta * p[i];
}

__global__ void roll(double* rz, double* next_rz, double* pq) {
  *rz = *next_rz;
  *next_rz = pq[0] = pq[1] = 0;
}
