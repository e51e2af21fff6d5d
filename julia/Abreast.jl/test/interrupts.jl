# Real signals, timed to arrive just as a block opens, and just as it closes.

press_ctrl_c() = @ccall kill(getpid()::Cint, 2::Cint)::Cint

"Hold up this task's next call to the library by keeping its caller busy, and press Ctrl-C meanwhile."
function interrupt_next_call(blocked::DeviceArray)
    caller, started = Abreast.current_caller(), Threads.Atomic{Int}(0)
    after(work) = () -> (Threads.atomic_add!(started, 1); while started[] < 3 GC.safepoint() end; work())
    hold_caller() = Abreast.finishes(caller, blocked, 600_000)
    Abreast.finishes(caller, blocked, 0)
    for job in (after(hold_caller), after(() -> (Libc.systemsleep(0.3); press_ctrl_c())))
        put!(Abreast.take_worker(), Abreast.Job(job, Base.Event(), nothing, false))
    end
    timedwait(() -> started[] == 2, 30; pollint=0.001)
    started[] = 3
    Libc.systemsleep(0.1)
end

# Neither call has a safepoint, so the interrupt is thrown after this has returned.
interrupt_on_return() = (press_ctrl_c(); @ccall usleep(100_000::Cuint)::Cint)

function is_interrupted(@nospecialize(work))
    sleep(0.7)  # Julia forces interrupts through anything once they come faster
    try
        work()
        deadline = time() + 10
        while time() < deadline
            GC.safepoint()
        end
        return false
    catch error
        error isa InterruptException || rethrow()
        return true
    end
end

end_scope(caller) = @eval Abreast @call $caller abreast_end(C_NULL::Ptr{UInt64})

function test_interrupts(@nospecialize(block), device::Abreast.Device=Abreast.device())
    blocked, is_pressed, usual = Abreast.zeros(Int32, 1), Ref(false), Abreast.device()
    work() = is_pressed[] && interrupt_on_return()
    function test_is_closed()
        caller, is_pressed[] = Abreast.current_caller(), false
        @test occursin("No scope is open", message(() -> end_scope(caller), Abreast.StateError))
        @test caller.kept === nothing && GC.enable(true) && Abreast.OPEN_PROFILES[] == 0
        @test (block(work); true)
    end
    try
        Abreast.device!(device.id)
        block(work)
        @test is_interrupted(() -> (is_pressed[] = true; block(work)))
        test_is_closed()
        Abreast.device!(usual.id)
        gated(blocked) do open
            Abreast.device!(device.id)
            @test is_interrupted(() -> (interrupt_next_call(blocked); block(work)))
        end
        test_is_closed()
    finally
        Abreast.device!(usual.id)
    end
end

Base.exit_on_sigint(false)
@testset "Ctrl-C leaves no $name open" for (name, block) in (
    "concurrent" => concurrent, "urgent" => urgent, "record" => record)
    test_interrupts(block)
end

# These open on a worker, which no interrupt reaches.
@testset "Ctrl-C leaves no $name open" for (name, block) in (
    "reservation" => work -> reserve(work, 2), "profile" => work -> Abreast.@profile work())
    block(Returns(nothing))
    @test is_interrupted(() -> block(interrupt_on_return))
    @test Abreast.OPEN_PROFILES[] == 0 && (block(Returns(nothing)); true)
end

gpu === nothing || @testset "Ctrl-C leaves no capture open" begin
    stream = CUDA.stream()
    test_interrupts(work -> Abreast.capture(() -> (CUDA.draw!(THROWN_ON, 0); work()), stream), gpu)
end
Base.exit_on_sigint(!isinteractive())
