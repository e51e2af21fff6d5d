add = Kernel("""
    __global__ void add(float* to, const float* from, float k) {
        to[threadIdx.x] += k * from[threadIdx.x];
    }""")
x = DeviceArray(Float32[1, 2, 3])
y = Abreast.zeros(Float32, 3, 2)

add(view(y, :, 1), x, 10; threads=3)  # disjoint views run side by side
second = add(view(y, :, 2), x, 0.5; threads=3)
wait(second)
@assert Array(y) == [10 0.5; 20 1; 30 1.5]
