captured_draw!(to, index) = Abreast.capture(() -> CUDA.draw!(to, index), CUDA.stream(); writes=to)
launched_draw!(to, index) = Abreast.launch(CUDA.KERNELS[:draw], to, index)

"A task of its own, on the GPU."
on_gpu(work) = Threads.@spawn (Abreast.device!(gpu.id); work())

# Every seed leaves its mark on `total`, in order.
function sum_of_seeds(draw!, repeat)
    drawn, total = CUDA.filled(0, 2), CUDA.filled(0, 2)
    add! = draw! === CUDA.draw! ? CUDA.mix! : captured_mix!
    run_once = repeat(() -> (draw!(drawn, 0); draw!(drawn, 1); add!(total, drawn, 1)))
    Random.seed!(1)
    foreach(_ -> run_once(), 1:20)
    return Array(total)
end

@testset "a plan gets the seeds of separate launches: $draw!" for draw! in (captured_draw!, launched_draw!)
    as_plan(step; tune=false) = (plan = record(step; tune); () -> run(plan))
    twice(step) = () -> (step(); step())
    expected = sum_of_seeds(CUDA.draw!, identity)
    @test sum_of_seeds(draw!, identity) == expected
    @test counted(() -> @test sum_of_seeds(draw!, as_plan) == expected).replays >= 19
    @test sum_of_seeds(draw!, step -> as_plan(step; tune=true)) == expected
    @test sum_of_seeds(draw!, as_plan ∘ twice ∘ as_plan) == sum_of_seeds(CUDA.draw!, twice)
end

@testset "a first argument that only has the state's size is left alone" begin
    to, pinned = CUDA.filled(0, 1), Abreast.pinned(Int32, 1)
    launch() = CUDA.cudacall(CUDA.KERNELS[:draw].fun, (pointer(pinned), UInt32(7)), CUDA.cudaconvert(to), UInt32(0))
    run(record(() -> Abreast.capture(launch, CUDA.stream(); writes=to)))
    @test Array(to) == [7]
end

module LaterCuda
struct KernelState
    client::Ptr{Cvoid}
    random_seed::UInt32
end
check_exceptions() = nothing
end

@testset "a state that is not known is refused where its seed matters" begin
    to, known = CUDA.filled(0, 1), Abreast.cuda_jl()
    @atomic Abreast.SEARCH.found = Abreast.CudaJl(LaterCuda)
    try
        @test occursin("repeat their random", message(() -> record(() -> captured_draw!(to, 0)), Abreast.StateError))
        captured_draw!(to, 0)
        @test Array(to) != [0]
    finally
        @atomic Abreast.SEARCH.found = known
    end
end

struct Wrapped{T}
    inside::T
end

CUDA.cudaconvert(wrapped::Wrapped) = CUDA.cudaconvert(wrapped.inside)

@testset "launch orders a kernel by the arrays in its arguments" begin
    kernel = CUDA.KERNELS[:mix]
    a, b, from = CUDA.filled(0), CUDA.filled(0), CUDA.filled(1)
    function schedule(source)
        plan = record(() -> foreach(to -> Abreast.launch(kernel, Wrapped(to), source, 2; threads=64), (a, b)))
        run(plan)
        return shown(plan)
    end
    @test occursin("lane 1 step 1", schedule(readonly(from)))
    @test occursin("lane 0 step 2", schedule(from))
    @test counted(() -> concurrent(() -> Abreast.launch(kernel, a, b, 1; threads=64))).launches == 1
    @test CUDA.last_of(a) == 32 * ONES

    # The function, a type and a singleton are no parameters.
    with_ghosts = CUDA.HostKernel{typeof(kernel.f),Tuple{CUDA.CuDeviceVector,Type{Int},Val{1},UInt32}}(
        kernel.f, CUDA.KERNELS[:draw].fun, kernel.state)
    Random.seed!(2)
    Abreast.launch(with_ghosts, a, Int, Val(1), 63)
    @test CUDA.last_of(a) == rand(Random.seed!(2), UInt32)

    @test occursin("launch=false", message(() -> Abreast.launch(sin, a)))
    @test occursin("compiled for 3 arguments", message(() -> Abreast.launch(kernel, a)))
    @test occursin("argument 2 is a Vector", message(() -> Abreast.launch(kernel, a, UInt32[1], 1)))
    @test occursin("argument 3 is a Float64", message(() -> Abreast.launch(kernel, a, b, 0.5)))
    @test occursin("too large", message(() -> Abreast.launch(kernel, a, b, 1; threads=2048)))
    @test occursin("shmem", message(() -> Abreast.launch(kernel, a, b, 1; shmem=-1)))
end
