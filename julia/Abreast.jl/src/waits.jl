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

const WAIT_IN_PLACE_μs = 100  # less than this is not worth a change of threads
const WAIT_ON_WORKER_μs = 100_000  # how long Ctrl-C may take
const MAX_WAITING_WORKERS = 32

finishes(caller::Caller, submission::Submission, μs::Int) =
    @call caller abreast_wait(submission::Submission, μs::UInt64)
finishes(caller::Caller, a::DeviceArray, μs::Int) =
    GC.@preserve a @call caller abreast_wait_for(operand(a)::Ref{Operand}, μs::UInt64)
finishes(caller::Caller, ::Nothing, μs::Int) = @call caller abreast_wait_all(μs::UInt64)

function await(work::Union{Submission,DeviceArray,Nothing})
    caller = current_caller()
    finished = finishes(caller, work, WAIT_IN_PLACE_μs)
    while !finished
        if in_finalizer() || busy_workers() < MAX_WAITING_WORKERS
            finished = on_worker(() -> finishes(caller, work, WAIT_ON_WORKER_μs))::Bool
        else
            sleep(0.001)
            finished = finishes(caller, work, 0)
        end
    end
end

Base.wait(work::Union{Submission,DeviceArray}) = await(work)
Base.isready(work::Union{Submission,DeviceArray}) = finishes(current_caller(), work, 0)

"""
    Abreast.wait()
    Abreast.wait(submissions_or_arrays...)

Wait for all that this task has submitted, or for those given. Other Julia tasks run meanwhile.
"""
wait() = await(nothing)
wait(work::Union{Submission,DeviceArray}...) = foreach(await, work)
