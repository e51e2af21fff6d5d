"""
Work that was submitted. `wait` for it, or ask `isready`. Dropping it neither waits nor cancels.
"""
struct Submission
    id::UInt64
    proof::UInt64
end

Base.show(io::IO, submission::Submission) = print(io, "Submission(", repr(submission.id), ")")

# `@submitted caller abreast_f(x::T)` gives the task that the function writes to its last argument.
macro submitted(caller, call)
    @gensym task
    return esc(:(let $task = Ref(Submission(0, 0))
        @call $caller $(Expr(:call, call.args..., :($task::Ptr{Submission})))
        $task[]
    end))
end

const WAIT_IN_PLACE_μs = 20  # a tiny kernel is not worth a change of threads, but other tasks may want to launch
const WAIT_ON_WORKER_μs = 100_000  # how long Ctrl-C may take
const WAIT_WHILE_PROFILED_μs = 200
const MAX_WAITING_WORKERS = 32

const OPEN_PROFILES = Threads.Atomic{Int}(0)

is_profiled() = OPEN_PROFILES[] > 0 || haskey(ENV, "CUDA_INJECTION64_PATH")

finishes(caller::Caller, submission::Submission, μs::Int) =
    @call caller abreast_wait(submission::Submission, μs::UInt64)
finishes(caller::Caller, a::Union{DeviceArray,ReadOnly}, μs::Int) =
    GC.@preserve a @call caller abreast_wait_for(operand(a, nothing)::Ref{Operand}, μs::UInt64)
finishes(caller::Caller, ::Nothing, μs::Int) = @call caller abreast_wait_all(μs::UInt64)

function await(work)
    caller = current_caller()
    attempt(μs::Int) = finishes(caller, work, μs)
    attempt(WAIT_IN_PLACE_μs) || (is_profiled() ? await_in_place(attempt) : await_on_worker(attempt))
    throw_kernel_exception(caller; waited_for_all=work === nothing)
end

function await_on_worker(@nospecialize(attempt))
    while true
        if in_finalizer() || busy_workers() < MAX_WAITING_WORKERS
            on_worker(() -> attempt(WAIT_ON_WORKER_μs)) && return
        else
            sleep(0.001)
            attempt(0) && return
        end
    end
end

# A report blames a late launch on what its thread was doing, so that thread must be seen to wait.
function await_in_place(@nospecialize(attempt))
    on_this_thread() do
        for round in Iterators.countfrom()
            # `yield` alone would always prefer this task to those that may migrate.
            round % 16 == 0 || in_finalizer() ? on_worker(Returns(nothing)) : yield()
            attempt(WAIT_WHILE_PROFILED_μs) && return
        end
    end
end

Base.wait(work::Union{Submission,DeviceArray}) = await(work)

function Base.isready(work::Union{Submission,DeviceArray})
    caller = current_caller()
    finishes(caller, work, 0) || return false
    throw_kernel_exception(caller)
    return true
end

"""
    Abreast.wait()
    Abreast.wait(submissions_or_arrays...)

Wait for all that this task has submitted, or for those given, singly or in vectors. Other Julia tasks run meanwhile.
"""
wait() = await(nothing)
wait(work::Union{Submission,DeviceArray}) = await(work)
wait(many::Union{Tuple,Vector}) = foreach(wait, many)
wait(first, second, rest...) = wait((first, second, rest...))
