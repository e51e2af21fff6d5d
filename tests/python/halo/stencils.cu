// For the cells [top, bottom) x [left, right) of arrays with rows of `columns`.
__global__ void nine_points(int* to, const int* from, int columns, int top, int bottom, int left, int right) {
  for (int cell = threadIdx.x; cell < (bottom - top) * (right - left); cell += blockDim.x) {
    const int at = (top + cell / (right - left)) * columns + left + cell % (right - left);
    int sum = from[at];
    for (int each = 0; each < 9; ++each)
      sum += (each + 1) * from[at + (each / 3 - 1) * columns + each % 3 - 1];
    to[at] = sum % 1009;
  }
}

__global__ void count_up(double* x, double* part) { *part = x[3] = x[4] + 1; }

__global__ void has_reached(bool* done, const double* total, double least) { *done = *total >= least; }
