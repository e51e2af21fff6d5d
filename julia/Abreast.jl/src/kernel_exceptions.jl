# A CUDA.jl kernel that throws sets one flag for its whole context, and whoever looks first clears it. So a wait
# that finds it set throws, and so does the next wait of every task whose work the kernel may have been.

mutable struct KernelExceptions
    const lock::ReentrantLock
    @atomic watchers::Int  # tasks that have used another library's stream since they last waited for everything
    @atomic count::Int
    latest::Any
end

const KERNEL_EXCEPTIONS = KernelExceptions(ReentrantLock(), 0, 0, nothing)

function watch_for_exceptions(caller::Caller)
    caller.exceptions_heard === nothing && cuda_jl() !== nothing || return nothing
    @atomic KERNEL_EXCEPTIONS.watchers += 1
    caller.exceptions_heard = @atomic KERNEL_EXCEPTIONS.count
    return nothing
end

"Call it after each wait. One task's wait may cover another's kernel, through an array that they share."
function throw_kernel_exception(caller::Caller; waited_for_all::Bool=false)
    # What a finalizer throws is only printed, so it leaves the flag to a task.
    (@atomic KERNEL_EXCEPTIONS.watchers) == 0 || in_finalizer() || disable_sigint() do
        exception = @lock KERNEL_EXCEPTIONS.lock unheard_exception(caller)
        if waited_for_all && caller.exceptions_heard !== nothing
            caller.exceptions_heard = nothing
            @atomic KERNEL_EXCEPTIONS.watchers -= 1
        end
        exception === nothing || throw(exception)
    end
    return nothing
end

function unheard_exception(caller::Caller)
    heard = something(caller.exceptions_heard, @atomic KERNEL_EXCEPTIONS.count)
    try
        Base.invokelatest((cuda_jl()::CudaJl).check_exceptions)
    catch exception
        KERNEL_EXCEPTIONS.latest = exception
        @atomic KERNEL_EXCEPTIONS.count += 1
    end
    count = @atomic KERNEL_EXCEPTIONS.count
    caller.exceptions_heard === nothing || (caller.exceptions_heard = count)
    return heard < count ? KERNEL_EXCEPTIONS.latest : nothing
end
