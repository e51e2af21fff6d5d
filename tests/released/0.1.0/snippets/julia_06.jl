using CUDA, Abreast

function scale!(y, k)
    y[threadIdx().x] *= k
    return
end

ys = [CUDA.ones(256) for _ in 1:8]
scale = @cuda launch=false scale!(ys[1], 2.0f0)  # compiling may wait for the GPU, which a capture forbids
concurrent() do
    for y in ys
        Abreast.capture(CUDA.stream(); writes=y) do
            scale(y, 2.0f0; threads=256)
        end
    end
end
@assert Array(ys[1])[1] == 2
