#include "dataset.hpp"
#include "kernels.cu"

abreast::Kernel tiny_from_nvcc() { return abreast::kernel(tiny); }
