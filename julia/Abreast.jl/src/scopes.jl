@enum ScopeKind::UInt32 CONCURRENT = 1 URGENT RECORD RECORD_TUNED

function begin_scope(caller::Caller, kind::ScopeKind, kept::Union{Nothing,Base.IdSet{Any}})
    @call caller abreast_begin(kind::UInt32)
    outer, caller.kept = caller.kept, kept
    return outer
end

function end_scope(caller::Caller, outer::Union{Nothing,Base.IdSet{Any}})
    try
        @call caller abreast_end(C_NULL::Ptr{UInt64})
    finally
        caller.kept = outer
    end
end

function in_scope(work, caller::Caller, kind::ScopeKind, kept)
    outer = begin_scope(caller, kind, kept)
    try
        return work()
    finally
        end_scope(caller, outer)
    end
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
    try
        on_worker(() -> @call caller abreast_reserve(sms::Int64, id::Ptr{UInt64}, C_NULL::Ptr{UInt32}))
        return work()
    finally
        close(Handle(id[]))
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
    @atomic slow_runs::Int
end

const TUNING_RUNS = 16  # a tuned plan's first runs each wait for the one before

"""
    record(f; tune=false) -> Plan

Make a plan of what this task submits in `f()`. None of it runs until `run(plan)`, which replays it as CUDA
graphs. Arguments are fixed now, and the plan keeps its arrays. With `tune`, its first runs try schedules, and it
keeps the fastest.
"""
function record(work; tune::Bool=false)
    caller = current_caller()
    kept = Base.IdSet{Any}()
    outer = begin_scope(caller, tune ? RECORD_TUNED : RECORD, kept)
    try
        work()
    catch
        end_scope(caller, outer)
        rethrow()
    end
    caller.kept = outer
    handle = on_worker(() -> @made caller abreast_end())
    return Plan(handle, kept, isempty(kept) ? nothing : current_task(), tune ? TUNING_RUNS : 0)
end

function Base.run(plan::Plan)
    caller = current_caller()
    plan.recorder === nothing || take_arrays(plan)
    is_trial = (@atomic plan.slow_runs) > 0 && (@atomic plan.slow_runs -= 1) >= 0
    return on_worker_if(() -> @submitted(caller, abreast_run(plan.handle::UInt64)), is_trial)::Submission
end

# The plan is ordered with the stream that it was recorded on, so the library must know its arrays to be there.
function take_arrays(plan::Plan)
    plan.recorder === current_task() || throw(StateError(
        "This plan uses another library's stream, which belongs to the task that recorded it. Run it there."))
    for object in plan.kept
        object isa DenseArray && pointer(object)
        keep(object)
    end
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
