# Describes Abreast.jl as plain data. As a program it prints that, given the manual: julia_surface.jl docs/julia.md

using Abreast
import TOML

# Calls return these, or the manual speaks of them without `Abreast.`.
const ALSO_PUBLIC = [
    :Counters, :Device, :Finding, :Plan, :Report, :Submission, :json, :version, :CompileError, :DeviceError,
    :DeviceFault, :OutOfMemory, :StateError, :TaskError, :TraceError]
const PUBLIC_FIELDS = Dict(:Counters => :, :Device => :, :Finding => :, :Report => 2:2)

"The package's methods of these names and of Base's, and those that call its objects."
function own_methods(public)
    callables = Any[getfield(Abreast, name) for name in public if isdefined(Abreast, name)]
    append!(callables, getfield(Base, name) for name in names(Base) if isdefined(Base, name) && !Base.isdeprecated(Base, name))
    push!(callables, DeviceArray{Float32}, DeviceArray{Float32,1}, Kernel("__global__ void nothing() {}"))
    found = (method for each in callables if each isa Union{Function,Type,Kernel} for method in methods(each))
    return unique(method for method in found if method.module === Abreast)
end

function describe_package(manual)
    exported = setdiff(names(Abreast), [:Abreast])
    spoken_of = [Symbol(found[1]) for found in eachmatch(r"Abreast\.(@?\w+!?)", manual) if found[1] != "jl"]
    public = sort(union(exported, spoken_of, ALSO_PUBLIC))
    is_public(signature) = all(Symbol(found[1]) in public for found in eachmatch(r"Abreast\.(\w+!?)", signature))
    # Julia gives each struct a constructor from its fields, which is not for users.
    is_from_fields(signature) = startswith(signature, r"Tuple{Type{(Abreast\.|Kernel}, Any|DeviceArray{T, N}}, Any, Any, Any)")
    calls = [Dict("signature" => repr(method.sig), "keywords" => string.(Base.kwarg_decl(method)))
             for method in own_methods(public)]
    types = [name for name in public if getfield(Abreast, name) isa DataType]
    fields(name) = getfield(Abreast, name) <: Abreast.Error && name != :Error ? ["msg"] :
        haskey(PUBLIC_FIELDS, name) ? collect(string.(fieldnames(getfield(Abreast, name))))[PUBLIC_FIELDS[name]] : String[]
    return Dict(
        "exported" => string.(exported),
        "public" => string.(public),
        "types" => Dict(string(name) => Dict("supertype" => repr(supertype(getfield(Abreast, name))), "fields" => fields(name))
                        for name in types),
        "methods" => sort(filter(call -> is_public(call["signature"]) && !is_from_fields(call["signature"]), calls); by=call -> call["signature"]))
end

abspath(PROGRAM_FILE) == @__FILE__() && TOML.print(describe_package(read(ARGS[1], String)); sorted=true)
