"Whether another thread's `device_synchronize` is let through."
synchronizes() = fetch(Threads.@spawn message(CUDA.device_synchronize, CUDA.CuError)) == "(nothing was thrown)"

@noinline function drop_array(outcomes::Vector)
    array = CUDA.filled(0)
    CUDA.synchronize()  # the fake driver frees at once
    finalizer(dropped -> push!(outcomes, message(() -> CUDA.unsafe_free!(dropped), CUDA.CuError)), array)
    return nothing
end

@testset "launch runs beside other threads' waits and finalizers" begin
    to, from, outcomes = CUDA.filled(0), CUDA.filled(1), String[]
    is_done = Threads.Atomic{Bool}(false)
    other = Threads.@spawn while !is_done[]
        foreach(_ -> CUDA.device_synchronize(), 1:100)
        sleep(0.001)
    end
    launches() = for step in 1:500
        Abreast.launch(CUDA.KERNELS[:mix], to, readonly(from), 1; threads=64)
        step % 100 == 0 && (drop_array(outcomes); wait(Threads.@spawn GC.gc(false)))
    end
    ran = try
        counted(launches)
    finally
        is_done[] = true
    end
    @test isnothing(fetch(other)) && ran.launches == 500
    @test CUDA.last_of(to) == foldl((sum, _) -> UInt32(3) * sum + ONES, 1:500; init=UInt32(0))
    GC.gc()
    @test outcomes == fill("(nothing was thrown)", 5)
end

@testset "a capture that another thread spoils $when its launch is tried again" for when in (:before, :after)
    to, from, calls = CUDA.filled(0), CUDA.filled(1), Ref(0)
    function launch()
        spoils = (calls[] += 1) <= 2
        spoils && when === :before && @test !synchronizes()
        CUDA.mix!(to, from, 1)
        spoils && when === :after && @test !synchronizes()
    end
    @test_logs (:warn, r"called again") Abreast.capture(launch, CUDA.stream(); reads=from, writes=to)
    @test calls[] == 3 && CUDA.last_of(to) == ONES
end

@testset "a capture that is always spoilt throws, and nothing runs" begin
    to = CUDA.filled(1)
    spoilt() = Abreast.capture(() -> (CUDA.mix!(to, to, 1); synchronizes()), CUDA.stream())
    @test occursin("spoilt", message(spoilt, Abreast.StateError))
    @test_throws CUDA.CuError Abreast.capture(CUDA.synchronize, CUDA.stream())
    @test CUDA.last_of(to) == ONES && synchronizes() && GC.enable(true)
end

@testset "a finalizer that was put off does not run in a capture" begin
    to, outcomes, a_lock = CUDA.filled(0), String[], ReentrantLock()
    launch() = (CUDA.mix!(to, to, 1); @lock a_lock nothing)  # `unlock` runs such finalizers
    for _ in 1:2
        drop_array(outcomes)
        GC.enable_finalizers(false)
        GC.gc()
        @ccall jl_gc_enable_finalizers_internal()::Cvoid  # as when the lock's holder is another, sleeping task
        Abreast.capture(launch, CUDA.stream(); writes=to)
    end
    @test outcomes == fill("(nothing was thrown)", 2)
end

"Open a capture in a task on this thread. Call the result to end it."
function open_capture()
    opened, may_end = Base.Event(), Base.Event()
    task = @async try
        Abreast.device!(gpu.id)
        to = CUDA.filled(0)
        Abreast.capture(() -> (CUDA.mix!(to, to, 1); notify(opened); wait(may_end)), CUDA.stream(); writes=to)
        Abreast.wait()
    finally
        notify(opened)
    end
    wait(opened)
    return () -> (notify(may_end); wait(task))
end

collects() = (before = Base.gc_num().pause; GC.gc(false); Base.gc_num().pause > before)

@testset "the collector is held until the last of a thread's captures ends" begin
    end_first, end_second = open_capture(), open_capture()
    end_first()
    @test !collects()
    end_second()
    @test collects()
end

@testset "an allocation that needs the collector waits for a capture" begin
    Abreast.collect_despite_captures()
    end_capture, before = open_capture(), Base.gc_num().pause
    ender = @async end_capture()
    Abreast.collect_despite_captures()
    @test Base.gc_num().pause > before
    wait(ender)
end

@testset "our own wait for the whole GPU is held off" begin
    end_capture = open_capture()
    waiter = @async Abreast.apart_from_captures(CUDA.device_synchronize, Abreast.current_caller())
    @test timedwait(() -> istaskdone(waiter), 0.5; pollint=0.01) === :timed_out
    end_capture()
    @test isnothing(fetch(waiter))
    inside() = Abreast.apart_from_captures(CUDA.device_synchronize, Abreast.current_caller())
    @test occursin("capture forbids", message(() -> Abreast.capture(inside, CUDA.stream()), Abreast.StateError))
end
