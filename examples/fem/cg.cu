// The steps of conjugate gradients, for a matrix that has been scaled to a diagonal of ones.

#define FOR_EACH(i, count) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

// Once for each block, since additions to one address take turns.
__device__ void add_to(double* total, double part) {
  __shared__ double of_warps[32];
  for (int distance = 16; distance > 0; distance /= 2) part += __shfl_down_sync(~0U, part, distance);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = part;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < blockDim.x / 32; ++warp) part += of_warps[warp];
  atomicAdd(total, part);
}

// Once the residual is exactly 0, further steps change nothing.
__device__ double ratio(double above, double below) { return below > 0 ? above / below : 0; }

// q = A p, and p . q, for `count` rows from `first` on. They lie in slices of 32, entry by entry, so that a
// warp reads neighbouring addresses.
__global__ void multiply(double* __restrict__ q, double* pq, const double* __restrict__ p,
                         const long long* __restrict__ slices, const int* __restrict__ columns,
                         const double* __restrict__ values, int first, int count) {
  double part = 0;
  FOR_EACH(i, count) {
    double sum = 0;
    const long long end = slices[i / 32 + 1];
#pragma unroll 4
    for (long long k = slices[i / 32] + i % 32; k < end; k += 32) sum += values[k] * p[columns[k]];
    q[i] = sum;
    part += sum * p[first + i];
  }
  add_to(pq, part);
}

// Finds the next residual, and its square.
__global__ void step(double* __restrict__ r, double* next_rr, const double* __restrict__ q, const double* rr,
                     const double* pq, int count) {
  const double alpha = ratio(*rr, pq[0] + pq[1]);
  double part = 0;
  FOR_EACH(i, count) {
    const double next = r[i] -= alpha * q[i];
    part += next * next;
  }
  add_to(next_rr, part);
}

// Moves u along p, here where p is read anyway, and turns p.
__global__ void turn(double* __restrict__ u, double* __restrict__ p, const double* __restrict__ r,
                     const double* rr, const double* next_rr, const double* pq, int count) {
  const double alpha = ratio(*rr, pq[0] + pq[1]);
  const double beta = ratio(*next_rr, *rr);
  FOR_EACH(i, count) {
    u[i] += alpha * p[i];
    p[i] = r[i] + beta * p[i];
  }
}

// Every rank has the same sums, so all stop together. They stop at a NaN too.
__global__ void roll(double* rr, double* next_rr, double* pq, bool* done, const double* enough) {
  *rr = *next_rr;
  *done = !(*rr > *enough);
  *next_rr = pq[0] = pq[1] = 0;
}
