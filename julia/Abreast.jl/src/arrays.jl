"""
    DeviceArray(values)
    DeviceArray{T}(undef, dims...)

A dense array in the device's memory. `view`, `reshape` and `reinterpret` share that memory, and kernels on
disjoint views run side by side. `Array(a)` waits for the kernels that write `a`, and copies it out.

The memory is freed when the array is collected or `close`d, once its kernels have finished.
"""
struct DeviceArray{T,N} <: AbstractArray{T,N}
    memory::Handle
    offset::Int  # in bytes
    dims::Dims{N}

    function DeviceArray{T,N}(memory::Handle, offset::Int, dims::Dims{N}) where {T,N}
        return new{T,N}(memory, offset, dims)
    end
end

const DeviceVector{T} = DeviceArray{T,1}
const DeviceMatrix{T} = DeviceArray{T,2}

@enum MemoryKind::UInt32 DEVICE_MEMORY PINNED_MEMORY

const BYTES_SINCE_COLLECTION = Threads.Atomic{Int}(0)

# Julia sees only a handle's few bytes, so dropped arrays could fill the device before it collects them.
function count_allocation(caller::Caller, bytes::Int)
    Threads.atomic_add!(BYTES_SINCE_COLLECTION, bytes) > c_device(caller).memory_bytes ÷ 8 || return
    BYTES_SINCE_COLLECTION[] = bytes
    GC.gc(false)
end

function retrying_after_collection(allocate)
    try
        return allocate()
    catch error
        error isa OutOfMemory || rethrow()
    end
    collect_despite_captures()
    return on_worker(allocate)
end

function allocate(::Type{T}, dims::Dims{N}, kind::MemoryKind) where {T,N}
    type_code(T)
    all(>=(0), dims) || throw(ArgumentError("An array cannot have the size $dims. Give no negative length."))
    bytes = foldl(Base.checked_mul, dims; init=Base.aligned_sizeof(T))
    caller = current_caller()
    count_allocation(caller, bytes)
    memory = retrying_after_collection(() -> @made caller abreast_allocate(bytes::Csize_t, kind::UInt32))
    return DeviceArray{T,N}(memory::Handle, 0, dims)
end

DeviceArray{T,N}(::UndefInitializer, dims::NTuple{N,Integer}) where {T,N} = allocate(T, Dims(dims), DEVICE_MEMORY)
DeviceArray{T,N}(::UndefInitializer, dims::Vararg{Integer,N}) where {T,N} = DeviceArray{T,N}(undef, dims)
DeviceArray{T}(::UndefInitializer, dims::NTuple{N,Integer}) where {T,N} = DeviceArray{T,N}(undef, dims)
DeviceArray{T}(::UndefInitializer, dims::Integer...) where {T} = DeviceArray{T}(undef, dims)

"""
    Abreast.pinned(T, dims...)

A [`DeviceArray`](@ref) in page-locked host memory, not initialised. Kernels can use it, and copies to and
from it overlap them.
"""
pinned(::Type{T}, dims::Tuple{Vararg{Integer}}) where {T} = allocate(T, Dims(dims), PINNED_MEMORY)
pinned(::Type{T}, dims::Integer...) where {T} = pinned(T, dims)

Base.size(a::DeviceArray) = a.dims
Base.sizeof(a::DeviceArray{T}) where {T} = length(a) * Base.aligned_sizeof(T)
Base.IndexStyle(::Type{<:DeviceArray}) = IndexLinear()
Base.similar(::DeviceArray, ::Type{T}, dims::Dims) where {T} = DeviceArray{T}(undef, dims)

"Free the memory that `a` and its views share, once its kernels and plans have finished with it."
Base.close(a::DeviceArray) = close(a.memory)

"The address on the device. Taking it orders nothing: declare `a` where a kernel is given it."
function Base.pointer(a::DeviceArray{T}) where {T}
    caller = current_caller()
    address = Ref(C_NULL)
    @call caller abreast_get_address(a.memory::UInt64, address::Ptr{Ptr{Cvoid}})
    return Ptr{T}(address[]) + a.offset
end

function Base.view(a::DeviceArray{T}, given::Vararg{Any,N}) where {T,N}
    indices = to_indices(a, given)
    checkbounds(a, indices...)
    all(index -> index isa Union{Int,AbstractUnitRange{<:Integer}}, indices) || throw_gaps(given)
    dims = map(length, filter(index -> !(index isa Int), indices))
    prod(dims) == 0 && return DeviceArray{T,length(dims)}(a.memory, a.offset, dims)
    from, to = LinearIndices(a)[map(first, indices)...], LinearIndices(a)[map(last, indices)...]
    to - from + 1 == prod(dims) || throw_gaps(given)
    return DeviceArray{T,length(dims)}(a.memory, a.offset + (from - 1) * Base.aligned_sizeof(T), dims)
end

throw_gaps(indices) = throw(ArgumentError(
    "The view at $indices may have gaps, and a kernel gets only a pointer. Take a range, or whole columns."))

function Base.reshape(a::DeviceArray{T}, dims::Dims{N}) where {T,N}
    all(>=(0), dims) && prod(dims) == length(a) ||
        throw(DimensionMismatch("An array of $(length(a)) elements cannot have the size $dims."))
    return DeviceArray{T,N}(a.memory, a.offset, dims)
end

function Base.reinterpret(::Type{U}, a::DeviceArray{T,N}) where {U,T,N}
    type_code(U)
    rows, left = divrem(size(a, 1) * Base.aligned_sizeof(T), Base.aligned_sizeof(U))
    left == 0 && (N > 0 || rows == 1) ||
        throw(ArgumentError("Columns of $(size(a, 1)) $T values are not a whole number of $U values."))
    return DeviceArray{U,N}(a.memory, a.offset, ntuple(axis -> axis == 1 ? rows : a.dims[axis], N))
end

# Base's loops would otherwise run, with a round trip to the device for each element.
throw_scalar_indexing() = throw(ArgumentError(
    "A DeviceArray's elements cannot be used one at a time. Copy them with Array(a), Array(view(a, i:j)) or copyto!."))

Base.getindex(a::DeviceArray, indices::Union{Int,Colon,AbstractUnitRange{<:Integer}}...) =
    indices isa Tuple{Vararg{Int}} ? throw_scalar_indexing() : copy(view(a, indices...))
Base.setindex!(::DeviceArray, _, ::Int) = throw_scalar_indexing()

Base.show(io::IO, a::DeviceArray) = summary(io, a)

function Base.show(io::IO, ::MIME"text/plain", a::DeviceArray)
    summary(io, a)
    isempty(a) && return
    values = try
        Array(a)
    catch error
        error isa ArgumentError || rethrow()
        return print(io, " (closed)")
    end
    println(io, ":")
    Base.print_array(IOContext(io, :typeinfo => eltype(a), :compact => get(io, :compact, ndims(a) > 1)), values)
end
