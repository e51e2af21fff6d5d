"""
Plays CUDA.jl with plain calls to the driver. Its streams have a `handle`, its arrays are `DenseArray`s whose
`pointer` is no `Ptr`, and its kernels take a hidden first argument.
"""
module StandIn

import Libdl

const FUNCTIONS = Dict{Symbol,Ptr{Cvoid}}()
const KERNELS = Dict{Symbol,Ptr{Cvoid}}()
const CONTEXT = Ref(C_NULL)

@generated call(address::Ptr{Cvoid}, arguments...) =
    :(ccall(address, Cint, ($((T <: Ref ? Ptr{Cvoid} : T for T in arguments)...),),
        $((:(arguments[$index]) for index in eachindex(arguments))...)))

function driver(name::Symbol, arguments...)
    call(FUNCTIONS[:cuCtxPushCurrent], CONTEXT[])
    status = call(FUNCTIONS[name], arguments...)
    call(FUNCTIONS[:cuCtxPopCurrent], Ref(C_NULL))
    status == 0 || error("$name gave $status")
end

made(name::Symbol, arguments...) = (out = Ref(C_NULL); driver(name, out, arguments...); out[])

function start(ptx::String)
    look_up = Libdl.dlsym(Libdl.dlopen("libcuda.so.1"), :cuGetProcAddress_v2)
    for name in (:cuDevicePrimaryCtxRetain, :cuCtxPushCurrent, :cuCtxPopCurrent, :cuModuleLoadData, :cuFuncLoad,
        :cuModuleGetFunction, :cuStreamCreate, :cuStreamSynchronize, :cuMemAlloc, :cuMemHostAlloc, :cuMemcpyAsync,
        :cuMemsetD8Async, :cuLaunchKernel)
        address = Ref(C_NULL)
        call(look_up, Base.unsafe_convert(Ptr{UInt8}, name), address, Cint(12040), UInt64(1), C_NULL)
        FUNCTIONS[name] = address[]
    end
    call(FUNCTIONS[:cuDevicePrimaryCtxRetain], CONTEXT, Cint(0))
    kernels = GC.@preserve ptx made(:cuModuleLoadData, pointer(ptx))
    for (name, symbol) in (:mix => :_Z3mix13CuDeviceArrayI5Int32Li1ELi1EES1_S0_, :meet => :meet)
        KERNELS[name] = made(:cuModuleGetFunction, kernels, Base.unsafe_convert(Ptr{UInt8}, symbol))
        driver(:cuFuncLoad, KERNELS[name])
    end
end

struct Stream
    handle::Ptr{Cvoid}
end

stream() = get!(() -> Stream(made(:cuStreamCreate, Cuint(0))), task_local_storage(), :stand_in_stream)::Stream

primitive type DevicePointer 64 end

mutable struct Vector <: DenseVector{UInt32}
    const data::Ptr{Cvoid}
    const length::Int
end

Base.size(vector::Vector) = (vector.length,)
Base.pointer(vector::Vector) = reinterpret(DevicePointer, vector.data)

"Each of its bytes is `byte`."
function filled(byte::Integer, length::Int=64)
    vector = Vector(made(:cuMemAlloc, 4length), length)
    driver(:cuMemsetD8Async, vector.data, UInt8(byte), 4length, stream().handle)
    return vector
end

"Its last element. It waits for this task's stream alone."
function last_of(vector::Vector)
    pinned = made(:cuMemHostAlloc, 4, Cuint(0))
    driver(:cuMemcpyAsync, pinned, vector.data + 4 * (vector.length - 1), 4, stream().handle)
    driver(:cuStreamSynchronize, stream().handle)
    return unsafe_load(Ptr{UInt32}(pinned))
end

function launch(name::Symbol, threads::Int, arguments...)
    values = Any[Ref(argument) for argument in arguments]
    addresses = Ptr{Cvoid}[pointer_from_objref(value) for value in values]
    GC.@preserve values addresses driver(:cuLaunchKernel, KERNELS[name], Cuint.((1, 1, 1, threads, 1, 1, 0))...,
        stream().handle, pointer(addresses), C_NULL)
end

on_device(vector::Vector) = (vector.data, 4 * vector.length, vector.length, vector.length)

"`to .= 3 .* to .+ k .* from`"
mix!(to::Vector, from::Vector, k::Integer) =
    launch(:mix, to.length, (C_NULL, UInt32(0)), on_device(to), on_device(from), UInt32(k))

end
