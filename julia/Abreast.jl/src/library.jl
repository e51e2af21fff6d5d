# Finds libabreast, and calls it.

const INTERFACE = 2  # the ABREAST_INTERFACE that this package was written for
const LIBRARY = Ref(C_NULL)

function library_candidates()
    chosen = get(ENV, "ABREAST_LIBRARY", "")
    isempty(chosen) || return [chosen]
    folders = [normpath(@__DIR__, "..", "..", "..", "build", "release")]
    command = Sys.which("abreast")
    command === nothing || append!(folders, normpath.(dirname(command), "..", ["lib", "lib64"]))
    return [filter(isfile, joinpath.(folders, "libabreast.so")); "libabreast.so"]
end

function open_library()
    path = first(library_candidates())
    library = try
        Libdl.dlopen(path)
    catch cause
        cause isa ErrorException || rethrow()
        throw(DeviceError("""
            Abreast.jl needs libabreast.so: $(cause.msg)
            Run `make install` in abreast's checkout, or set ABREAST_LIBRARY to the library's path."""))
    end
    interface = Libdl.dlsym(library, :abreast_interface; throw_error=false)
    if interface === nothing || ccall(interface, UInt32, ()) < INTERFACE
        throw(DeviceError("$path is older than this Abreast.jl. Build it again from the same checkout."))
    end
    return library
end

# Threads may race here, and all get the same addresses.
@noinline function look_up!(cache::Base.RefValue{Ptr{Cvoid}}, name::Symbol)
    LIBRARY[] == C_NULL && (LIBRARY[] = open_library())
    return cache[] = Libdl.dlsym(LIBRARY[], name)
end

# Like @ccall, but other threads may collect garbage meanwhile. The library never calls back.
macro gcsafe(expression)
    call, result = expression.args
    name, arguments = call.args[1], call.args[2:end]
    types = [argument.args[2] for argument in arguments]
    owners, values = ([gensym() for _ in arguments] for _ in 1:2)
    @gensym address state returned
    typed = [:($value::$type) for (value, type) in zip(values, types)]
    foreign = :($(Expr(:$, address))($(typed...))::$result)
    safely = VERSION >= v"1.12" ? :(@ccall gc_safe=true $foreign) : quote
        $state = @ccall jl_gc_safe_enter()::Int8
        $returned = @ccall $foreign
        @ccall jl_gc_safe_leave($state::Int8)::Cvoid
        $returned
    end
    # Conversions may allocate, so they come first.
    conversions = [:($owner = Base.cconvert($type, $(argument.args[1])))
                   for (owner, type, argument) in zip(owners, types, arguments)]
    unwrappings = [:($value = Base.unsafe_convert($type, $owner))
                   for (value, type, owner) in zip(values, types, owners)]
    cache = Ref(C_NULL)
    return esc(:(let $address = $cache[] == C_NULL ? look_up!($cache, $(QuoteNode(name))) : $cache[]
        $(conversions...)
        GC.@preserve $(owners...) begin
            $(unwrappings...)
            $safely
        end
    end))
end

"The library's release."
version() = VersionNumber(unsafe_string(@gcsafe abreast_version()::Cstring))
