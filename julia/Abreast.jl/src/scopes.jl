@enum ScopeKind::UInt32 CONCURRENT = 1 URGENT RECORD RECORD_TUNED

# `is_open` is for work that ends the scope itself.
function in_scope(work, caller::Caller, kind::ScopeKind, kept, is_open::Base.RefValue{Bool}=Ref(true))
    (outer_kept, was_recording) = (caller.kept, caller.recording)
    function open()
        @call caller abreast_begin(kind::UInt32)
        caller.kept, caller.recording = kept, was_recording || kind in (RECORD, RECORD_TUNED)
    end
    function close(_)
        caller.kept, caller.recording = outer_kept, was_recording
        is_open[] && GC.@preserve kept @call caller abreast_end(C_NULL::Ptr{UInt64})
    end
    return bracketed(work, open, close)
end

"""
    concurrent(f)

Call `f()`, holding back this task's launches and copies so that they can be reordered and batched. They start
when it returns, or when anything needs them. Tasks that `f` spawns open blocks of their own.
"""
function concurrent(work)
    caller = current_caller()
    return in_scope(work, caller, CONCURRENT, @something(caller.kept, Base.IdSet{Any}()))
end

"""
    urgent(f)

Call `f()`. What this task submits or records meanwhile is not held, has the highest priority, and runs on the
SMs that [`reserve`](@ref) keeps.
"""
function urgent(work)
    caller = current_caller()
    return in_scope(work, caller, URGENT, caller.kept)
end

"""
    reserve(f, sms)

Call `f()`, keeping every task's ordinary work off at least `sms` SMs meanwhile, for [`urgent`](@ref) work.
"""
function reserve(work, sms::Integer)
    caller = current_caller()
    id = Ref{UInt64}(0)
    return followed_by(() -> close(Handle(id[]))) do
        on_worker(() -> @call caller abreast_reserve(sms::Int64, id::Ptr{UInt64}, C_NULL::Ptr{UInt32}))
        work()
    end
end

"Start all that is held."
function flush()
    caller = current_caller()
    @call caller abreast_flush()
    return nothing
end

"Work that [`record`](@ref) has scheduled. `run(plan)` submits it, and showing it gives the schedule."
mutable struct Plan
    const handle::Handle
    const kept::Base.IdSet{Any}
    const recorder::Union{Nothing,Task}  # where it uses that task's stream
    const seed_count::Int  # of CUDA.jl's launches
    @atomic slow_runs::Int
end

const TUNING_RUNS = 16  # a tuned plan's first runs each wait for the one before

"""
    record(f; tune=false) -> Plan

Make a plan of what this task submits in `f()`. None of it runs until `run(plan)`, which replays it as CUDA
graphs. Arguments are fixed now, and the plan keeps its arrays. CUDA.jl's kernels draw new random numbers in each
run. With `tune`, its first runs try schedules, and it keeps the fastest.
"""
function record(work; tune::Bool=false)
    caller = current_caller()
    kept, is_open = Base.IdSet{Any}(), Ref(true)
    handle = in_scope(caller, tune ? RECORD_TUNED : RECORD, kept, is_open) do
        work()
        on_worker(() -> (is_open[] = false; @made caller abreast_end()))
    end
    seed_count = Ref{Csize_t}(0)
    @call caller abreast_count_seeds(handle::UInt64, seed_count::Ptr{Csize_t})
    return Plan(handle, kept, isempty(kept) ? nothing : current_task(), seed_count[], tune ? TUNING_RUNS : 0)
end

function Base.run(plan::Plan)
    caller = current_caller()
    plan.recorder === nothing || take_arrays(plan)
    is_trial = (@atomic plan.slow_runs) > 0 && (@atomic plan.slow_runs -= 1) >= 0
    # A recorded run gets its seeds from the outer plan's runs.
    if plan.seed_count == 0 || caller.recording
        return on_worker_if(() -> @submitted(caller, abreast_run(plan.handle::UInt64)), is_trial)::Submission
    end
    seeds = UInt32[draw_seed(cuda_jl()::CudaJl) for _ in 1:plan.seed_count]
    return on_worker_if(is_trial) do
        @submitted caller abreast_run_with_seeds(plan.handle::UInt64, seeds::Ptr{UInt32}, length(seeds)::Csize_t)
    end::Submission
end

"""
    run(plan, times; until=nothing)

Run a plan that many times, and return the number of runs. With `until`, a `DeviceArray` of one element, stop after
the first run that leaves it true, and wait until then.
"""
function Base.run(plan::Plan, times::Integer; until::Union{Nothing,DeviceArray}=nothing)
    times >= 0 || throw(ArgumentError("times is $times. Give 0 or more."))
    until === nothing || length(until) == 1 ||
        throw(ArgumentError("until has $(length(until)) elements. Give an array of one, which the plan sets."))
    is_set() = until !== nothing && !iszero(only(Array(until)))
    caller, done, turns, runs = current_caller(), 0, 4, Ref{Csize_t}(0)
    while done < times
        # Seeds come from this task's generator, and a worker cannot be interrupted, so it is given little at a time.
        if done == 0 || until === nothing || plan.seed_count != 0
            run(plan)
            done += 1
        else
            asked = min(turns, times - done)
            seconds = @elapsed on_worker() do
                GC.@preserve until @call caller abreast_repeat(plan.handle::UInt64, asked::Csize_t,
                    operand(until)::Ref{Operand}, runs::Ptr{Csize_t}, C_NULL::Ptr{Submission})
            end
            done += Int(runs[])
            turns = max(1, floor(Int, asked * min(16, WAIT_ON_WORKER_μs / 1e6 / seconds)))
        end
        is_set() && break
    end
    return done
end

# The plan is ordered with the stream that it was recorded on, so the library must know its arrays to be there.
function take_arrays(plan::Plan)
    plan.recorder === current_task() || throw(StateError(
        "This plan uses another library's stream, which belongs to the task that recorded it. Run it there."))
    for object in plan.kept
        object isa DenseArray && pointer(object)
        keep(object)
    end
    watch_for_exceptions(current_caller())
end

Base.close(plan::Plan) = close(plan.handle)
Base.show(io::IO, ::Plan) = print(io, "Plan(…)")

function Base.show(io::IO, ::MIME"text/plain", plan::Plan)
    text = try
        in_julia_words(chomp(describe(plan.handle)))
    catch error
        error isa ArgumentError || rethrow()
        "A closed plan"
    end
    print(io, text)
end
