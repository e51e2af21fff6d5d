#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

__global__ void cub_reduce(const float* in, float* out, int n) {
  using Reduce = cub::BlockReduce<float, 128>;
  __shared__ Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(in[(blockIdx.x * 128 + threadIdx.x) % n]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum + gridDim.x;
}

__global__ void cub_scan(const float* in, float* out, int n) {
  using Scan = cub::BlockScan<float, 64>;
  __shared__ Scan::TempStorage storage;
  const int i = blockIdx.x * 64 + threadIdx.x;
  float sum = 0;
  Scan(storage).InclusiveSum(in[i % n] + gridDim.x, sum);
  if (i < n) out[i] = sum;
}

__global__ void cub_sort(const float* in, float* out, int n) {
  using Sort = cub::BlockRadixSort<float, 32, 2>;
  __shared__ Sort::TempStorage storage;
  const int i = blockIdx.x * 64 + threadIdx.x * 2;
  float keys[] = {in[i % n] * gridDim.x, in[(i + 1) % n]};
  Sort(storage).Sort(keys);
  if (i + 1 >= n) return;
  out[i] = keys[0];
  out[i + 1] = keys[1];
}
