#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

__global__ void tiles(const float* in, float* out, int n) {
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  const int i = cg::this_thread_block().group_index().x * blockDim.x + threadIdx.x;
  const float sum = cg::reduce(tile, in[i % n], cg::plus<float>());
  if (i < n) out[i] = sum + tile.meta_group_rank() * gridDim.x;
}

__global__ void grid_rank(const float* in, float* out, int n) {
  const cg::grid_group grid = cg::this_grid();
  for (auto i = grid.thread_rank(); i < n; i += grid.size())
    out[i] = in[i] + grid.block_rank() * grid.num_blocks();
}

__global__ void grid_barrier(const float* in, float* out, int n) {
  if (threadIdx.x == 0) out[blockIdx.x] = in[blockIdx.x] + gridDim.x;
  cg::this_grid().sync();
  if (threadIdx.x == 0) out[n - 1 - blockIdx.x] = out[(blockIdx.x + 1) % gridDim.x];
}
