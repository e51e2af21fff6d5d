# What CUDA.jl's own launches and waits do, and ours must do in their place. It is found among the loaded modules,
# so that it is no dependency.
#
# Each of its kernels has a hidden first argument, a KernelState: the address of its context's flag for exceptions,
# and a random seed that is new at each launch.

struct CudaJl
    source::Module
    State::Union{Nothing,DataType}  # KernelState, if it is as described above
    flags::Union{Nothing,AbstractDict}
    has_no_seeds::Bool  # releases before 5.0
    check_exceptions::Any
    launch_rng::Any  # later releases keep their seeds apart from the user's `rand`
end

function CudaJl(source::Module)
    part(name) = isdefined(source, name) ? getglobal(source, name) : nothing
    State, flags = part(:KernelState), something(part(:exception_infos), Some(part(:exception_flags)))
    fields = State isa DataType ? fieldnames(State) : ()
    is_known = flags isa AbstractDict && length(fields) == 2 && fields[1] in (:exception_info, :exception_flag) &&
               fields[2] === :random_seed && fieldtype(State, 1) <: Ptr && fieldtype(State, 2) === UInt32
    part(:check_exceptions) === nothing && @warn(
        "Abreast cannot see this CUDA.jl's kernels' exceptions. Call CUDA.synchronize() after its waits.")
    return CudaJl(source, is_known ? State : nothing, is_known ? flags : nothing, fields == (:exception_flag,),
        something(part(:check_exceptions), Returns(nothing)), part(:launch_rng))
end

mutable struct Search
    @atomic found::Union{Nothing,CudaJl}
    @atomic searched_at::UInt
end

const SEARCH = Search(nothing, 0)

"The loaded CUDA.jl, or nothing."
function cuda_jl()
    now = Base.get_world_counter() + length(Base.loaded_modules)
    if (@atomic SEARCH.found) === nothing && (@atomic SEARCH.searched_at) != now
        loaded = Dict(nameof(each) => each for each in Base.loaded_modules_array())
        source = get(loaded, :CUDACore, get(loaded, :CUDA, nothing))  # from 6.0, CUDA only gathers packages
        source === nothing || @atomic SEARCH.found = Base.invokelatest(CudaJl, source)
        @atomic SEARCH.searched_at = now
    end
    return @atomic SEARCH.found
end

throw_unknown_state(cuda::CudaJl, consequence::String) = throw(StateError(
    "Abreast.jl does not know the hidden argument of the kernels of CUDA.jl $(pkgversion(cuda.source)), so " *
    "$consequence. Use Abreast.capture, outside record."))

seed_offset(cuda::CudaJl) = fieldoffset(cuda.State, 2)

"Whether an argument is a KernelState. A kernel that `cudacall` launches has none."
function is_kernel_state(cuda::CudaJl, argument::Ptr{Cvoid}, bytes::Integer)
    bytes == sizeof(cuda.State) || return false
    address = unsafe_load(Ptr{Ptr{Cvoid}}(argument))
    return any(flag -> Base.invokelatest(convert, Ptr{Cvoid}, flag) == address, values(cuda.flags))
end

"The seed that CUDA.jl would give this task's next launch."
draw_seed(cuda::CudaJl) =
    (cuda.launch_rng === nothing ? rand(UInt32) : rand(Base.invokelatest(cuda.launch_rng), UInt32))::UInt32
