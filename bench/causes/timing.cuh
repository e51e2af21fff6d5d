#pragma once

// What the C++ programs here share. Each has one cause, on the lines marked `here`, and --fixed removes it.

#include <chrono>
#include <cstdio>
#include <string_view>
#include <vector>

// A round takes about 2 ns. Each `Copy` is a kernel of its own.
template <int Copy = 0>
__global__ void work(int rounds) {
  float x = threadIdx.x + Copy;
  for (int i = 0; i < rounds; ++i) x = x * 0.999F + 1;
  if (x == 0) __trap();
}

inline bool is_fixed(int count, char** arguments) {
  return count > 1 && std::string_view(arguments[1]) == "--fixed";
}

inline std::vector<cudaStream_t> make_streams(std::size_t count, unsigned flags = cudaStreamNonBlocking,
                                              int priority = 0) {
  std::vector<cudaStream_t> streams(count);
  for (cudaStream_t& stream : streams) cudaStreamCreateWithPriority(&stream, flags, priority);
  return streams;
}

class Stopwatch {
 public:
  Stopwatch() {
    cudaDeviceSynchronize();
    start_ = std::chrono::steady_clock::now();
  }

  /// Waits, prints the milliseconds, and gives the program's exit status.
  int finish() const {
    cudaDeviceSynchronize();
    std::printf("%f\n",
                std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count());
    const cudaError_t status = cudaGetLastError();
    if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status == cudaSuccess ? 0 : 1;
  }

 private:
  std::chrono::steady_clock::time_point start_;
};
