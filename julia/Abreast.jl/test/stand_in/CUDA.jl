"""
Plays CUDA.jl 5 with plain calls to the driver, under the names that Abreast.jl looks for.

Each task has a stream. Its arrays are `DenseArray`s whose `pointer` is no `Ptr`, and are freed on a stream. A kernel
takes a hidden state, with a new seed for each launch. One that throws sets a pinned flag, which the next
`synchronize` clears and throws for.
"""
module CUDA

import Libdl

const FUNCTIONS = Dict{Symbol,Ptr{Cvoid}}()
const KERNELS = Dict{Symbol,Any}()
const CONTEXT = Ref(C_NULL)

@generated call(address::Ptr{Cvoid}, arguments...) =
    :(ccall(address, Cint, ($((T <: Ref ? Ptr{Cvoid} : T for T in arguments)...),),
        $((:(arguments[$index]) for index in eachindex(arguments))...)))

struct CuError <: Exception
    name::Symbol
    status::Cint
end

function driver(name::Symbol, arguments...)
    call(FUNCTIONS[:cuCtxPushCurrent], CONTEXT[])
    status = call(FUNCTIONS[name], arguments...)
    call(FUNCTIONS[:cuCtxPopCurrent], Ref(C_NULL))
    status == 0 || throw(CuError(name, status))
end

made(name::Symbol, arguments...) = (out = Ref(C_NULL); driver(name, out, arguments...); out[])

function start(ptx::String)
    look_up = Libdl.dlsym(Libdl.dlopen("libcuda.so.1"), :cuGetProcAddress_v2)
    for name in (:cuDevicePrimaryCtxRetain, :cuCtxPushCurrent, :cuCtxPopCurrent, :cuModuleLoadData, :cuFuncLoad,
        :cuModuleGetFunction, :cuStreamCreate, :cuStreamSynchronize, :cuMemAlloc, :cuMemHostAlloc, :cuMemcpyAsync,
        :cuMemsetD8Async, :cuLaunchKernel, :cuCtxSynchronize, :cuMemFreeAsync)
        address = Ref(C_NULL)
        call(look_up, Base.unsafe_convert(Ptr{UInt8}, name), address, Cint(12040), UInt64(1), C_NULL)
        FUNCTIONS[name] = address[]
    end
    call(FUNCTIONS[:cuDevicePrimaryCtxRetain], CONTEXT, Cint(0))
    kernels = GC.@preserve ptx made(:cuModuleLoadData, pointer(ptx))
    flag = exception_infos[CONTEXT[]] = HostMemory(made(:cuMemHostAlloc, 4, Cuint(2)))
    unsafe_store!(convert(Ptr{Int32}, flag), 0)
    function loaded(symbol::Symbol)
        handle = made(:cuModuleGetFunction, kernels, Base.unsafe_convert(Ptr{UInt8}, symbol))
        driver(:cuFuncLoad, handle)
        return CuFunction(handle)
    end
    state = KernelState(convert(Ptr{Int32}, flag), 0)
    KERNELS[:meet] = loaded(:meet)
    KERNELS[:draw] = HostKernel{typeof(draw!),Tuple{CuDeviceVector,UInt32}}(draw!, loaded(:draw), state)
    KERNELS[:mix] = HostKernel{typeof(mix!),Tuple{CuDeviceVector,CuDeviceVector,UInt32}}(
        mix!, loaded(:_Z3mix13CuDeviceArrayI5Int32Li1ELi1EES1_S0_), state)
end

struct Stream
    handle::Ptr{Cvoid}
end

stream() = get!(() -> Stream(made(:cuStreamCreate, Cuint(0))), task_local_storage(), :stand_in_stream)::Stream

struct HostMemory
    ptr::Ptr{Cvoid}
end

Base.convert(::Type{Ptr{T}}, memory::HostMemory) where {T} = Ptr{T}(memory.ptr)

struct KernelException <: Exception end

const exception_infos = Dict{Ptr{Cvoid},HostMemory}()

function check_exceptions()
    for flag in convert.(Ptr{Int32}, values(exception_infos))
        unsafe_load(flag) == 0 && continue
        unsafe_store!(flag, 0)
        throw(KernelException())
    end
end

synchronize() = (driver(:cuStreamSynchronize, stream().handle); check_exceptions())
device_synchronize() = (driver(:cuCtxSynchronize); check_exceptions())

primitive type CuPtr 64 end

mutable struct CuVector <: DenseVector{UInt32}
    const data::Ptr{Cvoid}
    const length::Int
    const stream::Stream
end

Base.size(vector::CuVector) = (vector.length,)
Base.pointer(vector::CuVector) = reinterpret(CuPtr, vector.data)

unsafe_free!(vector::CuVector) = driver(:cuMemFreeAsync, vector.data, vector.stream.handle)

"Each of its bytes is `byte`."
function filled(byte::Integer, length::Int=64)
    vector = CuVector(made(:cuMemAlloc, 4length), length, stream())
    driver(:cuMemsetD8Async, vector.data, UInt8(byte), 4length, stream().handle)
    return vector
end

"It waits for this task's stream alone."
function Base.Array(vector::CuVector)
    pinned = made(:cuMemHostAlloc, 4 * vector.length, Cuint(0))
    driver(:cuMemcpyAsync, pinned, vector.data, 4 * vector.length, stream().handle)
    synchronize()
    return copy(unsafe_wrap(Array, Ptr{UInt32}(pinned), vector.length))
end

last_of(vector::CuVector) = last(Array(vector))

struct CuDeviceVector
    data::Ptr{Cvoid}
    sizes::NTuple{3,Int}
end

cudaconvert(value) = value
cudaconvert(vector::CuVector) = CuDeviceVector(vector.data, (4 * vector.length, vector.length, vector.length))

struct CuFunction
    handle::Ptr{Cvoid}
end

struct KernelState
    exception_info::Ptr{Int32}
    random_seed::UInt32
end

struct HostKernel{F,TT}
    f::F
    fun::CuFunction
    state::KernelState
end

"A launch with no hidden argument."
function cudacall(fun::CuFunction, arguments...; threads::Int=1)
    values = Any[Ref(argument) for argument in arguments]
    addresses = Ptr{Cvoid}[pointer_from_objref(value) for value in values]
    GC.@preserve values addresses driver(:cuLaunchKernel, fun.handle, Cuint.((1, 1, 1, threads, 1, 1, 0))...,
        stream().handle, pointer(addresses), C_NULL)
end

function (kernel::HostKernel{F,TT})(arguments...; threads::Int=1) where {F,TT}
    converted = convert(TT, map(cudaconvert, arguments))
    cudacall(kernel.fun, KernelState(kernel.state.exception_info, rand(UInt32)), converted...; threads)
end

"`to .= 3 .* to .+ k .* from`"
mix!(to::CuVector, from::CuVector, k::Integer) = KERNELS[:mix](to, from, k; threads=to.length)

"`to[index + 1]` gets the launch's seed. Out of bounds, the kernel throws."
draw!(to::CuVector, index::Integer) = KERNELS[:draw](to, index)

end
