weigh = ab.kernel("""
    __constant__ float weights[4];
    __global__ void weigh(float* data, int n) { if (threadIdx.x < n) data[threadIdx.x] *= weights[threadIdx.x]; }""")
weigh.symbol("weights")[...] = [10, 20, 30, 40]
weigh[1, 32](x, 3)
assert x.numpy().tolist() == [10, 40, 90, 4]

on_host = np.ones(4, np.float32)
weigh[1, 32](on_host, 4)  # uploaded, and back when the call returns
assert on_host[3] == 40
