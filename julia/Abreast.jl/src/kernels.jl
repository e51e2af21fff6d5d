"""
    Kernel(source; name, options)
    Kernel(; file, name, options)

Compile a `__global__` function from CUDA C++ or PTX. `name` is needed where there are several, or a template.
`options` are NVRTC's, such as `["-DN=4"]`.

    (kernel::Kernel)(arguments...; threads=1, blocks=1, shmem=0, reads=(), writes=(), name, cooperative, stream)

Submit a launch, and return its [`Submission`](@ref). Numbers convert to the parameters' types. An array is read
and written, unless its parameter is `const` or it is [`readonly`](@ref). `reads` and `writes` list the memory
that the kernel reaches other than through its arguments. `stream` is that of another library's arrays.
"""
struct Kernel
    handle::Handle
    name::String
end

struct CSource
    size::Csize_t
    text::Ptr{UInt8}
    path::Ptr{UInt8}
    name::Ptr{UInt8}
    options::Ptr{Ptr{UInt8}}
    option_count::Csize_t
end

function Kernel(source::OptionalText=nothing; file::OptionalText=nothing, name::OptionalText=nothing, options=())
    source !== nothing && occursin(r"^[^\s;{}]+\.(cu|ptx)$", source) &&
        throw(ArgumentError("$source looks like a file's name. Write Kernel(file=$(repr(source)))."))
    caller = current_caller()
    texts = map(as_string, (source, file, name))
    flags = options isa AbstractString ? [String(options)] : collect(String, options)
    pointers = Ptr{UInt8}[c_text(flag) for flag in flags]
    handle = on_worker() do
        GC.@preserve texts flags pointers begin
            given = CSource(sizeof(CSource), map(c_text, texts)..., pointer(pointers), length(pointers))
            @made caller abreast_compile(given::Ref{CSource})
        end
    end
    return Kernel(handle, describe(handle))
end

Base.nameof(kernel::Kernel) = Symbol(kernel.name)
Base.show(io::IO, kernel::Kernel) = print(io, "Kernel(", kernel.name, ")")
Base.close(kernel::Kernel) = close(kernel.handle)

struct CLaunchOptions
    size::Csize_t
    name::Ptr{UInt8}
    reads::Ptr{Operand}
    read_count::Csize_t
    writes::Ptr{Operand}
    write_count::Csize_t
    shared_bytes::Csize_t
    cooperative::UInt64
end

# Calls `submit` with the options, whose memory lasts that long.
@inline function with_options(submit, name, reads, writes, stream, shmem::Integer=0, cooperative::Bool=false)
    0 <= shmem <= typemax(Int) || throw(ArgumentError("shmem is $shmem. Give 0 or more bytes."))
    if name === nothing && reads === () && writes === ()
        return submit(CLaunchOptions(sizeof(CLaunchOptions), C_NULL, C_NULL, 0, C_NULL, 0, shmem, cooperative))
    end
    text, read, written = as_string(name), declared(reads, stream), declared(writes, stream)
    return GC.@preserve text reads writes read written submit(CLaunchOptions(sizeof(CLaunchOptions),
        c_text(text), pointer(read), length(read), pointer(written), length(written), shmem, cooperative))
end

const Shape = Union{Integer,Tuple{Vararg{Integer}}}

@inline function dim3(given::Shape, keyword::Symbol)
    sizes = (given...,)
    1 <= length(sizes) <= 3 && all(size -> 0 <= size <= typemax(UInt32), sizes) || throw_shape(given, keyword)
    return ntuple(axis -> UInt32(get(sizes, axis, 1)), Val(3))
end

@noinline throw_shape(given, keyword::Symbol) =
    throw(ArgumentError("$keyword is $given. Give one to three positive sizes, each below 2^32."))

value_of(argument) = isbits(argument) ? argument : nothing

@generated field_offsets(::Type{T}) where {T} = Tuple(fieldoffset(T, index) for index in 1:fieldcount(T))

@inline function argument_operand(argument::T, value::Ptr{Cvoid}, stream) where {T}
    is_memory = !isbitstype(T) && argument isa Union{AbstractArray,ReadOnly}
    return is_memory ? operand(argument, stream) : on_host(Ptr{T}(value), 1)
end

function (kernel::Kernel)(arguments::Vararg{Any,N}; threads::Shape=1, blocks::Shape=1, shmem::Integer=0,
    reads=(), writes=(), name::OptionalText=nothing, cooperative::Bool=false, stream=nothing) where {N}
    caller = current_caller()
    grid, block = dim3(blocks, :blocks), dim3(threads, :threads)
    values = Ref(map(value_of, arguments))
    return GC.@preserve arguments values stream begin
        start = pointer_from_objref(values)
        operands = ntuple(Val(N)) do index
            @inline
            argument_operand(arguments[index], start + field_offsets(eltype(values))[index], stream)
        end
        with_options(name, reads, writes, stream, shmem, cooperative) do options
            @submitted caller abreast_launch(kernel.handle::UInt64, grid::Ref{NTuple{3,UInt32}},
                block::Ref{NTuple{3,UInt32}}, Ref(operands)::Ptr{Cvoid}, N::Csize_t, options::Ref{CLaunchOptions})
        end
    end
end
