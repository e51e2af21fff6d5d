# Threads outside Julia's pools, for calls that block. The task that makes such a call sleeps, and its thread
# runs other tasks. @threadcall would not do: it has four threads, which libuv needs too.

mutable struct Job
    const work::Any
    const done::Base.Event
    result::Any
    failed::Bool
end

const Worker = Channel{Job}
const WORKERS = Worker[]
const IDLE_WORKERS = Worker[]
const WORKERS_LOCK = ReentrantLock()

function serve(address::Ptr{Cvoid})
    worker = unsafe_pointer_to_objref(address)::Worker
    while true
        do_next_job(worker)
    end
    return C_NULL
end

# Apart from the loop, so that an idle worker keeps no job's arrays alive.
@noinline function do_next_job(worker::Worker)
    job = take!(worker)
    try
        job.result = Base.invokelatest(job.work)
    catch error
        job.result, job.failed = error, true
    end
    @lock WORKERS_LOCK push!(IDLE_WORKERS, worker)
    notify(job.done)
    return nothing
end

function take_worker()
    @lock WORKERS_LOCK begin
        isempty(IDLE_WORKERS) || return pop!(IDLE_WORKERS)
        worker = Worker(1)
        start = @cfunction(serve, Ptr{Cvoid}, (Ptr{Cvoid},))
        thread = Ref{Culong}()
        failure = @ccall pthread_create(thread::Ptr{Culong}, C_NULL::Ptr{Cvoid}, start::Ptr{Cvoid}, worker::Any)::Cint
        failure == 0 || systemerror("starting a thread for Abreast", failure)
        push!(WORKERS, worker)
        return worker
    end
end

busy_workers() = @lock WORKERS_LOCK length(WORKERS) - length(IDLE_WORKERS)

function on_worker(@nospecialize(work))
    in_finalizer() && return work()  # it may not switch tasks
    job = Job(work, Base.Event(), nothing, false)
    # After Ctrl-C, the call may still be writing to the task's memory.
    bracketed(() -> Base.wait(job.done), () -> put!(take_worker(), job), _ -> Base.wait(job.done))
    return job.failed ? throw(job.result) : job.result
end

on_worker_if(work, is_slow::Bool) = is_slow ? on_worker(work) : work()

function on_this_thread(work)
    task = current_task()
    was_sticky = task.sticky
    return bracketed(work, () -> task.sticky = true, _ -> task.sticky = was_sticky)
end

pause(seconds::Real) = in_finalizer() ? Libc.systemsleep(seconds) : sleep(seconds)
