const OUT_OF_BOUNDS = 64

"Submit a kernel that throws, and that is declared to write `out`."
throwing(out) = Abreast.capture(() -> CUDA.draw!(THROWN_ON, OUT_OF_BOUNDS), CUDA.stream(); writes=out)

const THROWN_ON = CUDA.filled(0)

@testset "a kernel's exception is thrown once, by $name" for (name, covering_wait) in (
    "wait(submission)" => (submission, out) -> wait(submission),
    "wait(array)" => (submission, out) -> wait(out),
    "Array" => (submission, out) -> Array(out),
    "Abreast.wait()" => (submission, out) -> Abreast.wait(),
    "isready" => (submission, out) -> while !isready(submission) end,
    "a wait for what follows it" => (submission, out) -> Array(copy(out)),
    "CUDA.jl's own wait" => (submission, out) -> CUDA.synchronize())
    out = Abreast.zeros(Int32, 1)
    plan = record(() -> throwing(out))
    for submit in (() -> throwing(out), () -> concurrent(() -> throwing(out)), () -> run(plan))
        Abreast.wait()
        submission = submit()
        @test_throws CUDA.KernelException covering_wait(submission, out)
        @test (Abreast.wait(); CUDA.synchronize(); true)
    end
end

@testset "a launched kernel's exception is thrown, and so is that of one that a Kernel follows" begin
    @test_throws CUDA.KernelException wait(launched_draw!(THROWN_ON, OUT_OF_BOUNDS))
    Abreast.wait()
    meet, out = Kernel(; file=PTX, name="meet"), Abreast.zeros(UInt32, 2)
    CUDA.draw!(THROWN_ON, OUT_OF_BOUNDS)
    meet(view(out, 1), readonly(THROWN_ON), 0, view(out, 2); stream=CUDA.stream())
    @test_throws CUDA.KernelException Array(out)
    Abreast.wait()
end

@testset "a kernel on a bare stream handle is seen too" begin
    launch() = CUDA.draw!(THROWN_ON, OUT_OF_BOUNDS)
    @test_throws CUDA.KernelException wait(Abreast.capture(launch, CUDA.stream().handle))
    Abreast.wait()
end

@testset "a task that waits for another's kernel hears, and so does its owner, but no later one" begin
    out = Abreast.zeros(Int32, 1)
    submission = throwing(out)
    @test occursin("KernelException", fetch(on_gpu(() -> message(() -> Array(out), CUDA.KernelException))))
    @test fetch(on_gpu(() -> (wait(launched_draw!(CUDA.filled(0), 0)); Abreast.wait(); true)))
    @test_throws CUDA.KernelException wait(submission)
    @test isnothing(Abreast.wait())
end

@testset "a finalizer's wait leaves the exception to a task" begin
    out, waited = Abreast.zeros(Int32, 1), Ref(false)
    throwing(out)
    drop_with_finalizer(() -> (wait(out); waited[] = true))
    GC.gc()
    @test waited[]
    @test_throws CUDA.KernelException Abreast.wait()
end
