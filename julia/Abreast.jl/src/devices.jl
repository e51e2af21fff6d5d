struct CDevice
    size::Csize_t
    id::Cstring
    name::Cstring
    memory_bytes::Csize_t
    is_gpu::UInt32
    compute_capability::UInt32
    sms::UInt32
    max_threads_per_block::UInt32
end

"A device's attributes. On the CPU device `sms` counts its threads."
struct Device
    id::String
    name::String
    memory_bytes::Int
    is_gpu::Bool
    capability::VersionNumber
    sms::Int
    max_threads_per_block::Int
end

Base.show(io::IO, device::Device) = print(io, "Device(", repr(device.id), ")")
Base.show(io::IO, ::MIME"text/plain", device::Device) = print(io,
    device.id, ": ", device.name, ", ", device.sms, device.is_gpu ? " SMs, " : " threads, ",
    Base.format_bytes(device.memory_bytes))

function c_device(caller::Caller)
    out = sized(CDevice)
    @call caller abreast_get_device(out::Ptr{CDevice})
    return out[]
end

"""
    Abreast.device()

Where this task's new arrays and kernels go: `ABREAST_DEVICE`, else the first GPU, else the CPU device.
"""
function device()
    c = c_device(current_caller())
    return Device(unsafe_string(c.id), unsafe_string(c.name), c.memory_bytes, c.is_gpu != 0,
        VersionNumber(divrem(c.compute_capability, 10)...), c.sms, c.max_threads_per_block)
end

"""
    Abreast.device!(id)

Choose `"cuda"`, `"cuda:N"` or `"cpu"` for this task. Tasks that it spawns start with the default.
"""
function device!(id::AbstractString)
    caller = current_caller()
    on_worker(() -> @call caller abreast_use_device(id::Cstring))
    return device()
end

"What a device has done. The difference between two readings shows which path some work took."
struct Counters
    tasks::Int
    launches::Int
    batches::Int
    batched_launches::Int
    replays::Int
    graphs_built::Int
    waits::Int
end

Base.:-(a::Counters, b::Counters) = Counters((getfield(a, i) - getfield(b, i) for i in 1:fieldcount(Counters))...)

Base.show(io::IO, counters::Counters) = print(io,
    "Counters(", join(("$name=$(getfield(counters, name))" for name in fieldnames(Counters)), ", "), ")")

struct CCounters
    size::Csize_t
    counters::Counters
end

"The [`Counters`](@ref) of this task's device, so far."
function counters()
    caller = current_caller()
    out = sized(CCounters)
    @call caller abreast_get_counters(out::Ptr{CCounters})
    return out[].counters
end
