import pycuda.autoprimaryctx
from pycuda import compiler, gpuarray

module = compiler.SourceModule("__global__ void scale(float* d, float k) { d[threadIdx.x] *= k; }")
scale = ab.kernel(module.get_function("scale"))
data = gpuarray.to_gpu(np.ones(4, np.float32))
scale[1, 4](data, np.float32(3))
assert data.get()[0] == 3
