# Handles, and the state that each Julia task has in the library.

mutable struct Handle
    const id::UInt64
    Handle(id::UInt64) = finalizer(close, new(id))
end

# The library never reuses an id and refuses a released one, so this may race with a use, or happen twice.
Base.close(handle::Handle) = (@gcsafe abreast_release(handle.id::UInt64)::Cint; nothing)

Base.cconvert(::Type{UInt64}, handle::Handle) = handle
Base.unsafe_convert(::Type{UInt64}, handle::Handle) = handle.id

mutable struct Caller
    const handle::Handle
    # Other libraries' arrays and streams, which the open `concurrent` or `record` block must keep alive.
    kept::Union{Nothing,Base.IdSet{Any}}
    recording::Bool
    capturing::Bool
    exceptions_heard::Union{Nothing,Int}  # of CUDA.jl's kernels, while one may be this task's
end

function Caller()
    id = Ref{UInt64}(0)
    status = @gcsafe abreast_open(id::Ptr{UInt64})::Cint
    status == OK || throw(OutOfMemoryError())
    return Caller(Handle(id[]), nothing, false, false, nothing)
end

in_finalizer() = @ccall(jl_gc_is_in_finalizer()::Int8) != 0

function current_caller()
    # A finalizer borrows some task, and must stay out of its scopes.
    in_finalizer() && return Caller()
    return get!(Caller, task_local_storage(), :abreast_caller)::Caller
end

@noinline function throw_last_error(caller::Caller, status::Cint)
    message = GC.@preserve caller unsafe_string(@gcsafe abreast_message(caller.handle::UInt64)::Cstring)
    throw(exception(status, message))
end

# `@call caller abreast_f(x::T)` throws for a failure, and gives false if a wait's time ran out.
macro call(caller, call)
    with_caller = Expr(:call, call.args[1], :($caller.handle::UInt64), call.args[2:end]...)
    @gensym status
    return esc(:(let $status = @gcsafe $with_caller::Cint
        $status == OK || ($status != NOT_READY && throw_last_error($caller, $status))
    end))
end

# `@made caller abreast_f(x::T)` gives the handle that the function writes to its last argument.
macro made(caller, call)
    @gensym id
    return esc(:(let $id = Ref{UInt64}(0)
        @call $caller $(Expr(:call, call.args..., :($id::Ptr{UInt64})))
        Handle($id[])
    end))
end

# The library fills in a struct whose first field is its size.
function sized(::Type{T}) where {T}
    out = Ref{T}()
    GC.@preserve out unsafe_store!(Ptr{Csize_t}(pointer_from_objref(out)), sizeof(T))
    return out
end

# For a struct's field. The string must be preserved.
c_text(text::String) = Ptr{UInt8}(Base.unsafe_convert(Cstring, text))
c_text(::Nothing) = Ptr{UInt8}(C_NULL)

const OptionalText = Union{Nothing,AbstractString}
as_string(text::OptionalText) = text === nothing ? nothing : String(text)

@enum Format::UInt32 TEXT COLOURED_TEXT JSON HTML_PAGE

function describe(handle::Handle, format::Format=TEXT)
    caller = current_caller()
    text = Ref{Cstring}()
    @call caller abreast_describe(handle::UInt64, format::UInt32, text::Ptr{Cstring})
    return GC.@preserve caller unsafe_string(text[])
end
