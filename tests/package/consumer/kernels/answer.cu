#include "detail/base.cuh"
#include "detail/sum.cuh"

template <class T>
__global__ void answer(T* out) {
  *out = sum();
}
