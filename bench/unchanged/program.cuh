#pragma once

// What the C++ programs in this folder share. None of them uses abreast.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

inline float* random_array(std::size_t size) {
  static std::uint32_t state = 1;
  std::vector<float> host(size);
  for (float& value : host)
    value = static_cast<float>((state = state * 1664525 + 1013904223) >> 8) / (1 << 24);
  float* array = nullptr;
  check(cudaMalloc(&array, size * sizeof(float)));
  check(cudaMemcpy(array, host.data(), size * sizeof(float), cudaMemcpyHostToDevice));
  return array;
}

/// Times all of `work`, from its first launch. Prints a digest of the arrays, and the seconds.
template <class Work>
void measure(const std::vector<float*>& arrays, std::size_t size, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  unsigned long long digest = 0;
  std::vector<std::uint32_t> words(size);
  for (const float* array : arrays) {
    check(cudaMemcpy(words.data(), array, size * sizeof(float), cudaMemcpyDeviceToHost));
    for (const std::uint32_t word : words) digest = digest * 1000003 + word;
  }
  std::printf("%016llx %f\n", digest, taken.count());
}
