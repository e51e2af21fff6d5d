import cupy as cp

raw = cp.RawKernel('extern "C" __global__ void twice(float* d) { d[threadIdx.x] *= 2; }', "twice")
x = cp.ones(4, np.float32)
ab.kernel(raw)[1, 4](x)
assert ab.task(lambda stream: cp.dot(x, x), reads=[x]).result() == 16
