// One explicit step of the heat equation on a ring, with a source at one point that fades with time.
__global__ void diffuse(double* next, const double* now, double rate, int step) {
  const int i = threadIdx.x;
  const int n = blockDim.x;
  const double source = i == 0 ? 1.0 / (step + 1) : 0;
  next[i] = now[i] + rate * (now[(i + n - 1) % n] - 2 * now[i] + now[(i + 1) % n]) + source;
}
