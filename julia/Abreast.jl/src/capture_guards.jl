# Holds off what would collide with a capture, as far as that is in our hands.

# The collector's switch belongs to a thread, whose tasks' captures may end in any order.
const COLLECTOR_HOLDS = Dict{Int,@NamedTuple{count::Int, was_enabled::Bool}}()
const COLLECTOR_HOLDS_LOCK = Threads.SpinLock()

function hold_collector()
    was_enabled = GC.enable(false)
    @lock COLLECTOR_HOLDS_LOCK begin
        hold = get(COLLECTOR_HOLDS, Threads.threadid(), (; count=0, was_enabled))
        COLLECTOR_HOLDS[Threads.threadid()] = (; count=hold.count + 1, hold.was_enabled)
    end
    # Those that a lock had put off would run at any thread's next `unlock`.
    @ccall jl_gc_run_pending_finalizers(C_NULL::Ptr{Cvoid})::Cvoid
end

function release_collector(_)
    @lock COLLECTOR_HOLDS_LOCK begin
        (; count, was_enabled) = pop!(COLLECTOR_HOLDS, Threads.threadid())
        count > 1 ? COLLECTOR_HOLDS[Threads.threadid()] = (; count=count - 1, was_enabled) : GC.enable(was_enabled)
    end
end

# A finalizer on any thread could free an array on the stream that is being captured, which the driver refuses.
without_finalizers(work) = on_this_thread(() -> bracketed(work, hold_collector, release_collector))

# GC.gc() does nothing while any thread holds the collector.
function collect_despite_captures()
    for _ in 1:100
        before = Base.gc_num().pause
        GC.gc()
        Base.gc_num().pause == before ? pause(0.001) : return
    end
end

const OPEN_CAPTURES = Threads.Atomic{Int}(0)
const WAITING_FOR_GPU = -1  # in its place, while we wait for the whole GPU

function apart_from_our_gpu_waits(work)
    in_finalizer() && return work()  # it may have interrupted that very wait
    function enter()
        while (open = OPEN_CAPTURES[]) == WAITING_FOR_GPU || Threads.atomic_cas!(OPEN_CAPTURES, open, open + 1) != open
            open == WAITING_FOR_GPU && sleep(0.001)
        end
    end
    return bracketed(work, enter, _ -> Threads.atomic_sub!(OPEN_CAPTURES, 1))
end

"Call `work()`, which waits for the whole GPU, on a worker and while no capture is open."
function apart_from_captures(work, caller::Caller)
    caller.capturing && throw(StateError("This waits for the whole GPU, which a capture forbids. Do it outside."))
    on_worker() do
        while Threads.atomic_cas!(OPEN_CAPTURES, 0, WAITING_FOR_GPU) != 0
            Libc.systemsleep(0.0001)
            GC.safepoint()
        end
        followed_by(work, () -> OPEN_CAPTURES[] = 0)
    end
end
