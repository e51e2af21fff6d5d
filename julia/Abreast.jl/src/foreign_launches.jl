mutable struct CForeignLaunch
    size::Csize_t
    kernel::Ptr{Cvoid}
    stream::Ptr{Cvoid}
    grid::NTuple{3,UInt32}
    block::NTuple{3,UInt32}
    shared_bytes::UInt32
    cooperative::UInt32
    arguments::Ptr{Ptr{Cvoid}}
    argument_sizes::Ptr{Csize_t}
    argument_count::Csize_t
    has_seed::UInt32
    seed_offset::UInt32
end

CForeignLaunch() =
    CForeignLaunch(sizeof(CForeignLaunch), C_NULL, C_NULL, (0, 0, 0), (0, 0, 0), 0, 0, C_NULL, C_NULL, 0, 0, 0)

function submit_foreign(caller::Caller, foreign::CForeignLaunch, options::CLaunchOptions)
    watch_for_exceptions(caller)
    return @submitted caller abreast_launch_foreign(foreign::Ref{CForeignLaunch}, options::Ref{CLaunchOptions})
end

"""
    Abreast.launch(kernel, arguments...; threads=1, blocks=1, shmem=0, cooperative, reads=(), writes=(), name)

Run a kernel from `@cuda launch=false` on the runtime's lanes, and return its [`Submission`](@ref). The `CuArray`s
in its arguments are read and written, unless they are [`readonly`](@ref). `reads` and `writes` list any others.

```julia
scale = @cuda launch=false scale!(y, x)
Abreast.launch(scale, y, readonly(x); threads=256, blocks=cld(length(y), 256))
```

The kernel follows the work on `CUDA.stream()`, which then follows the kernel: at once, or in a
[`concurrent`](@ref) block at its end.
"""
function launch(kernel, arguments...; threads::Shape=1, blocks::Shape=1, shmem::Integer=0, cooperative::Bool=false,
    reads=(), writes=(), name::OptionalText=nothing)
    caller, cuda = current_caller(), cuda_jl()
    cuda !== nothing && kernel isa cuda.source.HostKernel || throw(ArgumentError(
        "A $(typeof(kernel)) is not a kernel of CUDA.jl's. Make one with @cuda launch=false."))
    cuda.State === nothing && throw_unknown_state(cuda, "it cannot launch them")
    0 <= shmem <= typemax(Int32) || throw(ArgumentError("shmem is $shmem. Give 0 or more bytes, below 2^31."))
    grid, block, stream = dim3(blocks, :blocks), dim3(threads, :threads), cuda.source.stream()
    read, written = collect(Any, listed(reads)), collect(Any, listed(writes))
    for argument in arguments
        add_arrays!(argument isa ReadOnly ? read : written, unwrapped(argument), cuda.source)
    end
    keep(stream, arguments)

    boxes = boxed_arguments(cuda, kernel, arguments)
    addresses, sizes = Ptr{Cvoid}[pointer_from_objref(box) for box in boxes], Csize_t[sizeof(box) for box in boxes]
    foreign = CForeignLaunch(sizeof(CForeignLaunch), kernel.fun.handle, stream_handle(stream), grid, block,
        4 * cld(shmem, 4), cooperative, pointer(addresses), pointer(sizes), length(boxes), true, seed_offset(cuda))
    return GC.@preserve kernel arguments stream boxes addresses sizes begin
        with_options(options -> submit_foreign(caller, foreign, options), name, read, written, stream)
    end
end

unwrapped(argument) = argument isa ReadOnly ? argument.array : argument

# CUDA.jl also converts the arrays in views, tuples and structs.
function add_arrays!(found::Vector{Any}, @nospecialize(value), source::Module, within::Tuple=())
    if isbits(value) || value isa Union{Module,Type,Task} || any(outer -> outer === value, within)
        return
    elseif value isa DenseArray
        parentmodule(typeof(value)) === source && push!(found, value)
    else
        for field in 1:nfields(value)
            isdefined(value, field) &&
                add_arrays!(found, getfield(value, field), source, ismutable(value) ? (within..., value) : within)
        end
    end
    return
end

# A kernel takes its state, then its function and its arguments, but for those that their types determine.
function boxed_arguments(cuda::CudaJl, kernel, arguments::Tuple)
    F, Arguments = typeof(kernel).parameters
    types = Arguments.parameters
    length(types) == length(arguments) || throw(ArgumentError(
        "$(kernel.f): it was compiled for $(length(types)) arguments, and was given $(length(arguments))."))
    boxes = Any[Ref(cuda.State(getfield(kernel.state, 1), draw_seed(cuda)))]
    is_passed(F) && push!(boxes, boxed(kernel.f))
    for (number, (type, argument)) in enumerate(zip(types, arguments))
        value = as_parameter(type, cuda.source.cudaconvert(unwrapped(argument)), kernel, number)
        is_passed(type) && push!(boxes, boxed(value))
    end
    return boxes
end

is_passed(@nospecialize(type)) = !(Base.issingletontype(type) || Base.isType(type))

# A kernel can only compare what is not plain bits, as it may a Symbol, by its address.
boxed(@nospecialize(value)) = isbits(value) ? Ref(value) : Ref(ismutable(value) ? pointer_from_objref(value) : C_NULL)

function as_parameter(@nospecialize(type), @nospecialize(value), kernel, number::Int)
    value isa type && return value
    try
        return convert(type, value)
    catch error
        error isa Union{MethodError,InexactError} || rethrow()
    end
    throw(ArgumentError(
        "$(kernel.f): argument $number is a $(typeof(value)), but it was compiled for a $type. Compile it for these."))
end
