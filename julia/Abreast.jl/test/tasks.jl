@testset "a wait lets other tasks and the collector run" begin
    a = Abreast.zeros(Int32, 1)
    gated(a) do open
        @test !isready(a)
        # More than there are threads or workers, so that the last could not start if any blocked a thread.
        started = Threads.Atomic{Int}(0)
        count = Abreast.MAX_WAITING_WORKERS + 2 * Threads.nthreads()
        waiters = map(1:count) do number
            Threads.@spawn (Threads.atomic_add!(started, 1); number <= 4 || wait(a); Array(a))
        end
        @test timedwait(() -> started[] == count, 30; pollint=0.01) === :ok
        GC.gc()
        @test !any(istaskdone, waiters)
        opener = @async open()  # on this very thread
        Abreast.wait()
        @test istaskdone(opener) && all(waiter -> fetch(waiter) == [1], waiters)
    end
end

@testset "an interrupted wait leaves the task able to go on" begin
    a = Abreast.zeros(Int32, 1)
    gated(a) do open
        waiter = @async (message(() -> wait(a), InterruptException), Array(a))
        @test timedwait(() -> Abreast.busy_workers() == 1, 30; pollint=0.001) === :ok
        schedule(waiter, InterruptException(); error=true)
        open()
        @test fetch(waiter) == ("InterruptException:", [1])
    end
end

@testset "a block belongs to its task" begin
    a, b = Abreast.zeros(Int32, 1), Abreast.zeros(Int32, 1)
    plan = record() do
        add(a, 1)
        wait(@async wait(add(b, 1)))
    end
    @test (Array(a), Array(b)) == ([0], [1])
    run(plan)
    @test (Array(a), Array(b)) == ([1], [1])
end

@testset "blocks and errors follow a task to another thread" begin
    moved = Threads.Atomic{Int}(0)
    results = map(1:16) do number
        Threads.@spawn begin
            a = Abreast.zeros(Int32, 1)
            own_errors = true
            plan = record() do
                for _ in 1:20
                    thread = Threads.threadid()
                    sleep(0.001)
                    Threads.threadid() == thread || Threads.atomic_add!(moved, 1)
                    add(a, number)
                    own_errors &= occursin("task $number:", message(() -> add(a, 0.5; name="task $number")))
                end
            end
            before = Array(a)
            run(plan)
            own_errors && before == [0] && Array(a) == [20number]
        end
    end
    @test all(fetch, results)
    @test moved[] > 0 skip = Threads.nthreads() == 1
end

function run_random_program(seed::Int)
    random = Xoshiro(seed)
    model = rand(random, UInt32, 4, 6)
    data = DeviceArray(model)
    function step()
        to, from, k = rand(random, 1:6), rand(random, 1:6), rand(random, UInt32)
        source = view(data, :, from)
        mix(view(data, :, to), readonly(rand(random, Bool) ? source : copy(source)), k; threads=4)
        model[:, to] = UInt32(3) * model[:, to] + k * model[:, from]
        rand(random) < 0.1 && yield()
    end
    steps() = foreach(_ -> step(), 1:10)
    for _ in 1:12
        rand(random, (work -> work(), concurrent, urgent, work -> run(record(work))))(steps)
        rand(random) < 0.05 && GC.gc(false)
    end
    return Array(data) == model
end

@testset "random programs on all threads, with temporaries being collected" begin
    ran = counted(() -> @test fetch.([Threads.@spawn run_random_program(seed) for seed in 1:8]) == trues(8))
    @test ran.launches > 0
    @test ran.batches > 0
    @test ran.replays > 0
end

@testset "tasks that share an array lose no update" begin
    a = Abreast.zeros(Int32, 1)
    @sync for _ in 1:8
        Threads.@spawn concurrent(() -> foreach(_ -> add(a, 1), 1:200))
    end
    @test Array(a) == [1600]
end

@testset "a close that races with launches only makes them throw" begin
    a = Abreast.zeros(Int32, 1)
    launchers = [Threads.@spawn message(() -> while true; add(a, 1); yield(); end) for _ in 1:3]
    sleep(0.01)
    close(a)
    @test all(launcher -> occursin("closed", fetch(launcher)), launchers)
end

@noinline dropped_array_id() = (a = Abreast.zeros(Int32, 1); add(a, 1); a.memory.id)
@noinline drop_with_finalizer(work) = (finalizer(_ -> work(), Ref(0)); nothing)

@testset "finalizers free arrays, and may launch and wait" begin
    id = dropped_array_id()
    a, seen = Abreast.zeros(Int32, 1), Ref(Int32[])
    plan = record() do
        drop_with_finalizer(() -> (add(a, 5); seen[] = Array(a)))
        GC.gc()
    end
    @test timedwait(() -> seen[] == [5], 30; pollint=0.01) === :ok
    @test shown(plan) == "A plan of 0 tasks"
    @test occursin("closed", message(() -> pointer(DeviceVector{Int32}(Abreast.Handle(id), 0, (1,)))))
end
