struct CCovOptions
    size::Csize_t
    variables::Csize_t
    observations::Csize_t
    by_variable::UInt32
    ddof::UInt32
    single::UInt64
end

const CovElement = Union{Bool,Base.BitInteger64,Float16,Float32,Float64,ComplexF32,ComplexF64}

cov_type(::Type{<:Union{Float16,Float32}}) = Float32
cov_type(::Type{<:Real}) = Float64
cov_type(::Type{T}) where {T<:Complex} = T

cov_operand(values::Array) = on_host(pointer(values), length(values))
cov_operand(values::DeviceArray) = operand(values)

function cov_on_device(values::AbstractMatrix{T}, dims::Integer, corrected::Bool) where {T}
    T <: CovElement && isconcretetype(T) ||
        throw(ArgumentError("cov needs numbers of a plain type, and not $T. Convert them, as in Float64.(X)."))
    dims in (1, 2) || throw(ArgumentError("dims is $dims. Give 1 for observations in rows, or 2 for columns."))
    variables, Result = size(values, 3 - dims), cov_type(T)
    variables == 0 && return DeviceArray{Result}(undef, 0, 0)
    caller = current_caller()
    options = CCovOptions(sizeof(CCovOptions), variables, size(values, dims), dims == 1, corrected,
        real(Result) == Float32)
    count_allocation(caller, variables^2 * sizeof(Result))
    compute() = GC.@preserve values begin
        @made caller abreast_covariance(cov_operand(values)::Ref{Operand}, options::Ref{CCovOptions})
    end
    memory = retrying_after_collection(() -> on_worker(compute))
    return DeviceMatrix{Result}(memory::Handle, 0, (variables, variables))
end

"""
    Abreast.cov(X; dims=1, corrected=true)

The covariance matrix, as `Statistics.cov` defines it, computed on the device in one pass and in `Float64`. A
matrix on the host gives one on the host, and may be larger than the device's memory. A [`DeviceArray`](@ref)
gives a `DeviceArray`, and `Statistics.cov` does the same for it. A vector gives its variance.
"""
cov(values::DeviceMatrix; dims::Integer=1, corrected::Bool=true) = cov_on_device(values, dims, corrected)
cov(values::AbstractMatrix; dims::Integer=1, corrected::Bool=true) =
    Array(cov_on_device(convert(Array, values), dims, corrected))
cov(values::AbstractVector; corrected::Bool=true) = real(only(Array(cov(reshape(values, :, 1); corrected))))
