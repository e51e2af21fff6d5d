#include <abreast/abreast.hpp>
#include <iostream>
#include <vector>

namespace ab = abreast;

int main() {
  auto twice = ab::kernel("__global__ void twice(float* d) { d[threadIdx.x] *= 2; }");
  std::vector<ab::Array<float>> data(64);
  for (auto& d : data) d = ab::array(std::vector(400, 1.0F));

  {
    ab::Concurrent scope;  // holds launches back, to reorder and batch them
    for (int step = 0; step < 100; ++step) {
      for (auto& d : data) twice[{1, 400}](d);
    }
  }
  std::cout << data[0].to_vector()[0] << '\n';  // waits for this array alone
  std::cout << ab::counters().batched_launches << " launches became " << ab::counters().batches << '\n';
}
