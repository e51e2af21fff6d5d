const UPLOAD_IN_PLACE_BYTES = 1 << 20  # the library stages a small upload, and does not wait

submit_copy(caller::Caller, to::Operand, from::Operand) =
    @call caller abreast_copy(to::Ref{Operand}, from::Ref{Operand}, C_NULL::Ptr{Submission})

# As in Base, the destination may be the longer.
start_of(to::DeviceArray, from::AbstractArray) = view(to, 1:length(from))

function Base.copyto!(to::DeviceArray, from::DeviceArray)
    GC.@preserve to from submit_copy(current_caller(), operand(start_of(to, from)), operand(from))
    return to
end

function Base.copyto!(to::DeviceArray{T}, values::AbstractArray) where {T}
    caller, part, from = current_caller(), start_of(to, values), convert(Array{T}, values)
    on_worker_if(sizeof(from) > UPLOAD_IN_PLACE_BYTES) do
        GC.@preserve part from submit_copy(caller, operand(part), on_host(pointer(from), length(from)))
    end
    return to
end

function Base.copyto!(to::Array{T}, from::DeviceArray{T}) where {T}
    checkbounds(to, 1:length(from))
    caller, in_place = current_caller(), is_profiled()
    in_place && await(readonly(from))
    on_worker_if(!in_place) do
        GC.@preserve to from submit_copy(caller, on_host(pointer(to), length(from)), operand(from))
    end
    throw_kernel_exception(caller)
    return to
end

Base.copyto!(to::AbstractArray, from::DeviceArray) = copyto!(to, Array(from))

DeviceArray{T,N}(values::AbstractArray{<:Any,N}) where {T,N} = copyto!(DeviceArray{T,N}(undef, size(values)), values)
DeviceArray{T}(values::AbstractArray{<:Any,N}) where {T,N} = DeviceArray{T,N}(values)
(::Type{DeviceArray{T,N} where T})(values::AbstractArray{U,N}) where {U,N} = DeviceArray{U,N}(values)
DeviceArray(values::AbstractArray{T,N}) where {T,N} = DeviceArray{T,N}(values)

Base.Array{T,N}(a::DeviceArray{<:Any,N}) where {T,N} = copyto!(Array{T,N}(undef, size(a)), a)
Base.collect(a::DeviceArray) = Array(a)
Base.copy(a::DeviceArray) = DeviceArray(a)
Base.deepcopy_internal(a::DeviceArray, seen::IdDict) = get!(() -> copy(a), seen, a)::typeof(a)

function zero!(a::DeviceArray)
    caller = current_caller()
    GC.@preserve a @call caller abreast_zero(operand(a)::Ref{Operand}, C_NULL::Ptr{Submission})
    return a
end

function Base.fill!(a::DeviceArray{T}, value) where {T}
    element = convert(T, value)
    return element isa Number && element === zero(T) ? zero!(a) : copyto!(a, fill(element, length(a)))
end

"""
    Abreast.zeros(T, dims...)

A [`DeviceArray`](@ref) whose bytes are all zero.
"""
zeros(::Type{T}, dims...) where {T} = zero!(DeviceArray{T}(undef, dims...))
