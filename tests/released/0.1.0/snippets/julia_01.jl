using Abreast

twice = Kernel("__global__ void twice(float* d) { d[threadIdx.x] *= 2; }")
data = [DeviceArray(ones(Float32, 400)) for _ in 1:64]

before = Abreast.counters()
concurrent() do  # holds launches back, to reorder and batch them
    for _ in 1:100, d in data
        twice(d; threads=400)
    end
end
@assert Array(data[1])[1] == 2.0f0^100  # waits for this array alone
@assert (Abreast.counters() - before).batches == 100  # in place of 6,400 launches
