pushfirst!(LOAD_PATH, joinpath(@__DIR__, "stand_in"))
import CUDA
popfirst!(LOAD_PATH)

const PTX = joinpath(CHECKOUT, "tests", "c_api", "library.ptx")
const ONES = 0x01010101

captured_mix!(to, from, k) = Abreast.capture(() -> CUDA.mix!(to, from, k), CUDA.stream(); reads=from, writes=to)

# Whether two launches, each made by `submit(launch)`, ran at once.
function launches_meet(submit, nanoseconds::Int)
    flags, saw = fill!(Abreast.pinned(Int32, 2), 0), Abreast.zeros(Int32, 2)
    meet = CUDA.KERNELS[:meet]
    Abreast.wait()
    tasks = map(1:2) do which
        mine, theirs, out = view(flags, which), view(flags, 3 - which), view(saw, which)
        addresses = (pointer(mine), pointer(theirs), nanoseconds, pointer(out))
        submit(() -> Abreast.capture(() -> CUDA.cudacall(meet, addresses...), CUDA.stream(); writes=out))
    end
    foreach(fetch, tasks)
    return GC.@preserve flags Array(saw) == [1, 1]
end

@noinline function capture_on_temporary(to)
    from = CUDA.filled(1)
    captured_mix!(to, from, 1)
    return WeakRef(from)
end

function test_on(gpu::Abreast.Device)
    CUDA.start(read(PTX, String))
    to, from = CUDA.filled(0), CUDA.filled(1)

    @testset "a captured launch runs on a lane, in its stream's order" begin
        ran = counted() do
            captured_mix!(to, from, 2)
            CUDA.mix!(to, from, 1)
            concurrent(() -> captured_mix!(to, from, 5))
        end
        @test ran.launches == 2
        @test CUDA.last_of(to) == (3 * (3 * 2 + 1) + 5) * ONES
    end

    @testset "a block keeps the library's arrays" begin
        to = CUDA.filled(0)
        concurrent() do
            temporary = capture_on_temporary(to)
            GC.gc()
            @test temporary.value !== nothing
        end
        @test CUDA.last_of(to) == ONES
    end

    @testset "a plan of captured launches runs only in its own task" begin
        to = CUDA.filled(0)
        plan = record(() -> captured_mix!(to, from, 1))
        @test CUDA.last_of(to) == 0
        @test counted(() -> (run(plan); run(plan))).replays == 2
        @test CUDA.last_of(to) == 4 * ONES
        @test occursin("Run it there", fetch(Threads.@spawn message(() -> run(plan), Abreast.StateError)))
    end

    @testset "a capture that fails runs nothing, and gives the stream back" begin
        to, stream = CUDA.filled(1), CUDA.stream()
        @test_throws DivideError Abreast.capture(() -> (CUDA.mix!(to, to, 1); throw(DivideError())), stream)
        @test occursin("0 operations", message(() -> Abreast.capture(Returns(0), stream)))
        @test occursin("default stream", message(() -> Abreast.capture(Returns(0), C_NULL)))
        @test occursin("not a stream", message(() -> Abreast.capture(Returns(0), 1)))
        @test CUDA.last_of(to) == ONES
        @test GC.enable(true)
    end

    @testset "a PTX kernel takes the library's arrays" begin
        meet = Kernel(; file=PTX, name="meet")
        mine, out = Abreast.zeros(UInt32, 1), CUDA.filled(0, 1)
        meet(mine, readonly(from), 0, out; stream=CUDA.stream())
        @test CUDA.last_of(out) == ONES && Array(mine) == [1]
        @test occursin("stream=CUDA.stream()", message(() -> meet(mine, from, 0, out)))
    end

    @testset "captured launches overlap in a block, and between tasks" begin
        @test !any(_ -> launches_meet(launch -> launch(), 20_000_000), 1:2)
        in_task(launch) = Threads.@spawn (Abreast.device!(gpu.id); launch())
        one_at_a_time = gpu.name == "Fake"
        @test concurrent(() -> launches_meet(launch -> launch(), 10_000_000_000)) skip = one_at_a_time
        @test launches_meet(in_task, 10_000_000_000) skip = one_at_a_time
    end
end

default = Abreast.device()
gpu = try
    # The fake driver has no batched form of these kernels.
    withenv(() -> Abreast.device!("cuda:0"), "ABREAST_BATCH" => "never")
catch error
    error isa Abreast.DeviceError && get(ENV, "ABREAST_REQUIRE_GPU", "") != "1" || rethrow()
    nothing
end
if gpu === nothing
    @test_skip test_on(gpu)
else
    test_on(gpu)
    foreach(include, ("cuda_jl_launches.jl", "cuda_jl_exceptions.jl", "cuda_jl_collisions.jl"))
end

@testset "the CPU device refuses captures and PTX" begin
    Abreast.device!("cpu")
    @test occursin("only on a GPU", message(() -> Abreast.capture(Returns(0), Ptr{Cvoid}(64))))
    @test occursin("PTX", message(() -> Kernel(file=PTX), Abreast.CompileError))
end
Abreast.device!(default.id)
