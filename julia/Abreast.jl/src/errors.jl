"What Abreast throws, apart from the `ArgumentError` for a wrong argument or a closed object."
abstract type Error <: Exception end

for (name, meaning) in (
    :StateError => "A call that is not allowed where it was made, such as a wait for recorded work.",
    :CompileError => "Source or PTX that does not compile. The message holds the compiler's log.",
    :OutOfMemory => "An allocation that does not fit, even after garbage has been collected.",
    :DeviceError => "A driver, library or compiler that is missing, or a call to one that failed.",
    :DeviceFault => "A kernel faulted. Every later call on that device throws this again.",
    :TaskError => "Work that failed after it was submitted.",
    :TraceError => "A file that cannot be read as a trace.",
)
    @eval @doc $meaning struct $name <: Error
        msg::String
    end
end

Base.showerror(io::IO, error::Error) = print(io, nameof(typeof(error)), ": ", error.msg)

const OK = 0
const NOT_READY = 1
const CAPTURE_SPOILT = Cint(12)
const EXCEPTIONS = Dict{Int,DataType}(
    2 => ArgumentError, 3 => ArgumentError, 4 => StateError, 5 => CompileError, 6 => OutOfMemory,
    7 => DeviceError, 8 => DeviceFault, 9 => TaskError, 10 => TraceError, CAPTURE_SPOILT => StateError)

function exception(status::Integer, message::String)
    type = get(EXCEPTIONS, status, ErrorException)
    return type(type in (CompileError, TraceError) ? message : in_julia_words(message))
end

from_one(place::AbstractString) = replace(place, r"\d+" => digits -> parse(Int, digits) + 1)

in_julia_words(message::AbstractString) = replace(message,
    r"\b(reads|writes)\[\d+\]" => from_one,
    "released. Release" => "closed. Close",
    "abreast_copy" => "DeviceArray")
