"""
    Abreast.capture(launch, stream; reads=(), writes=(), name)

Run another library's kernel on the runtime's lanes. `launch()` launches it on `stream`, once, and does nothing
else. `reads` and `writes` list its arrays. Returns a [`Submission`](@ref).

```julia
scale = @cuda launch=false scale!(y, x)
Abreast.capture(CUDA.stream(); reads=x, writes=y) do
    scale(y, x; threads=256, blocks=cld(length(y), 256))
end
```

The kernel follows the work on `stream`, which then follows the kernel: at once, or in a [`concurrent`](@ref)
block at its end. Compile the kernel beforehand, since that may wait for the GPU.

Until `launch()` returns, the driver refuses any thread's wait for the whole GPU. That also spoils the capture, so
`launch()` is called again. [`Abreast.launch`](@ref) captures nothing, and has no such rule.
"""
function capture(launch, stream; reads=(), writes=(), name::OptionalText=nothing)
    caller = current_caller()
    handle = stream_handle(stream)
    keep(stream)
    # The options come first: taking a CuArray's pointer may wait for the stream that last used it.
    return GC.@preserve caller stream with_options(name, reads, writes, stream) do options
        submit_foreign(caller, mark_seed!(take_launch(launch, caller, handle), caller), options)
    end
end

const CAPTURE_ATTEMPTS = 8  # their pauses double, and add up to an eighth of a second

function take_launch(launch, caller::Caller, stream::Ptr{Cvoid})
    foreign = CForeignLaunch()
    for attempt in 1:CAPTURE_ATTEMPTS
        attempt == 1 || pause(0.001 * 2^(attempt - 2))
        try_to_take!(foreign, launch, caller, stream, attempt == CAPTURE_ATTEMPTS) || continue
        attempt == 1 || in_finalizer() || @warn("""
            A wait for the whole GPU spoilt an Abreast.capture, whose function was called again. The driver refused
            that wait. Abreast.launch can run beside such waits.""", maxlog = 1)
        return foreign
    end
    throw_last_error(caller, CAPTURE_SPOILT)
end

"False if the capture was spoilt."
function try_to_take!(foreign::CForeignLaunch, launch, caller::Caller, stream::Ptr{Cvoid}, is_last::Bool)
    function take()
        status = @gcsafe abreast_take_capture(caller.handle::UInt64, foreign::Ref{CForeignLaunch})::Cint
        caller.capturing = false
        return status
    end
    status = capturing(caller, stream) do
        try
            launch()
        catch error
            # A launch into a capture that is spoilt already throws the library's error.
            (is_last || error isa InterruptException || take() != CAPTURE_SPOILT) && rethrow()
            return CAPTURE_SPOILT
        end
        return take()
    end
    status == OK || status == CAPTURE_SPOILT || throw_last_error(caller, status)
    return status == OK
end

function capturing(work, caller::Caller, stream::Ptr{Cvoid})
    function open()
        @call caller abreast_begin_capture(stream::Ptr{Cvoid})
        caller.capturing = true
    end
    function drop(_)
        caller.capturing &&
            @gcsafe abreast_end_capture(caller.handle::UInt64, C_NULL::Ptr{Cvoid}, C_NULL::Ptr{Cvoid})::Cint
        caller.capturing = false
    end
    return apart_from_our_gpu_waits(() -> without_finalizers(() -> bracketed(work, open, drop)))
end

function mark_seed!(foreign::CForeignLaunch, caller::Caller)
    cuda = caller.recording ? cuda_jl() : nothing
    (cuda === nothing || cuda.has_no_seeds || foreign.argument_count == 0) && return foreign
    cuda.State === nothing && throw_unknown_state(cuda, "a plan would repeat their random numbers")
    if is_kernel_state(cuda, unsafe_load(foreign.arguments), unsafe_load(foreign.argument_sizes))
        foreign.has_seed, foreign.seed_offset = true, seed_offset(cuda)
    end
    return foreign
end
