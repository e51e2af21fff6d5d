# Julia's values as the library's operands. Whoever makes one preserves what it was made from.

@enum Place::UInt16 ON_HOST = 1 IN_ARRAY BORROWED

struct Operand
    place::Place
    only_read::UInt16
    type::UInt32
    count::Csize_t
    array::UInt64
    offset::Csize_t
    data::Ptr{Cvoid}
    stream::Ptr{Cvoid}
end

for (code, T) in pairs((Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, nothing, Float32,
    Float64, ComplexF32, ComplexF64, Ptr))
    T === nothing || @eval type_code(::Type{<:$T}) = $(UInt32(code))
end
type_code(::Type{<:Enum{T}}) where {T} = type_code(T)

function type_code(::Type{T}) where {T}
    isbitstype(T) && 0 < sizeof(T) < 1 << 24 && return UInt32(Base.aligned_sizeof(T)) << 8
    throw(ArgumentError("A $T cannot go to the device. Give numbers, or structs of them (see isbitstype)."))
end

struct ReadOnly{A<:AbstractArray}
    array::A
end

"""
    readonly(a)

Promise that a kernel only reads this argument, though its parameter is not `const`. Kernels that only read an
array overlap.
"""
readonly(a::AbstractArray) = ReadOnly(a)

on_host(data::Ptr{T}, count::Integer) where {T} = Operand(ON_HOST, 0, type_code(T), count, 0, 0, data, C_NULL)

operand(a::DeviceArray{T}, _=nothing) where {T} =
    Operand(IN_ARRAY, 0, type_code(T), length(a), a.memory.id, a.offset, C_NULL, C_NULL)

function operand(wrapped::ReadOnly, stream)
    a = operand(wrapped.array, stream)
    return Operand(a.place, 1, a.type, a.count, a.array, a.offset, a.data, a.stream)
end

# Another library's array, such as a CuArray, whose `pointer` also moves it to the task's stream.
function operand(a::DenseArray{T}, stream) where {T}
    parentmodule(typeof(a)) in (Core, Base) && throw_not_on_device(a)
    stream === nothing && throw(ArgumentError(
        "A $(nameof(typeof(a))) is another library's array. Name its stream, as in stream=CUDA.stream()."))
    keep(a, stream)
    watch_for_exceptions(current_caller())
    address = reinterpret(Ptr{Cvoid}, pointer(a))
    return Operand(BORROWED, 0, type_code(T), length(a), 0, 0, address, stream_handle(stream))
end

operand(other, _) = throw_not_on_device(other)

throw_not_on_device(other) = throw(ArgumentError(
    "A $(typeof(other)) is not a dense array on the device. Copy it there with DeviceArray(x)."))

stream_handle(stream::Ptr) = Ptr{Cvoid}(stream)

function stream_handle(stream)
    hasproperty(stream, :handle) && stream.handle isa Ptr && return Ptr{Cvoid}(stream.handle)
    throw(ArgumentError("A $(typeof(stream)) is not a stream. Give CUDA.stream(), or a CUstream as a Ptr."))
end

# Outside a block the stream follows the task at once, and the library frees its arrays in that stream's order.
function keep(objects...)
    kept = current_caller().kept
    kept === nothing || union!(kept, objects)
    return nothing
end

# A transpose or a strided view stands for all of its parent.
whole(a::AbstractArray) = a isa DenseArray || parent(a) === a ? a : whole(parent(a))
whole(other) = other

declared(arrays, stream) = Operand[operand(whole(each), stream) for each in listed(arrays)]

listed(a::AbstractArray) = isbitstype(eltype(a)) ? (a,) : a
listed(arrays::Tuple) = arrays
listed(other) = throw(ArgumentError(
    "reads and writes take an array, or a tuple or a vector of arrays, and not a $(typeof(other))."))
