"""
    Abreast.capture(launch, stream; reads=(), writes=(), name)

Run another library's kernel on the runtime's lanes. `launch()` launches it on `stream`, once, and does nothing
else there. `reads` and `writes` list its arrays. Returns a [`Submission`](@ref).

```julia
scale = @cuda launch=false scale!(y, x)
Abreast.capture(CUDA.stream(); reads=x, writes=y) do
    scale(y, x; threads=256, blocks=cld(length(y), 256))
end
```

The kernel follows the work on `stream`, which then follows the kernel: at once, or in a [`concurrent`](@ref)
block at its end. Compile the kernel beforehand, since that may wait for the GPU.
"""
function capture(launch, stream; reads=(), writes=(), name::OptionalText=nothing)
    caller = current_caller()
    handle = stream_handle(stream)
    keep(stream)
    # The options come first: taking a CuArray's pointer may wait for the stream that last used it.
    return GC.@preserve stream with_options(name, reads, writes, stream) do options
        without_collection() do
            @call caller abreast_begin_capture(handle::Ptr{Cvoid})
            try
                launch()
            catch
                @call caller abreast_end_capture(C_NULL::Ptr{CLaunchOptions}, C_NULL::Ptr{Submission})
                rethrow()
            end
            @submitted caller abreast_end_capture(options::Ref{CLaunchOptions})
        end
    end
end

# A finalizer on any thread could free an array on the stream that is being captured. The switch belongs to a
# thread, so the task stays on this one.
without_collection(work) = on_this_thread() do
    was_enabled = GC.enable(false)
    try
        return work()
    finally
        was_enabled && GC.enable(true)
    end
end
