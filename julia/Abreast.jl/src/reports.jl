struct CFinding
    size::Csize_t
    cause::Cstring
    title::Cstring
    summary::Cstring
    fix::Cstring
    location::Cstring
    speedup::Float64
    device::Int32
    assumes_independence::UInt32
end

"One reason that work did not overlap. `speedup` is the gain predicted without it."
struct Finding
    cause::String
    title::String
    summary::String
    fix::String
    location::Union{Nothing,String}
    speedup::Union{Nothing,Float64}
    device::Int
    assumes_independence::Bool
end

Finding(c::CFinding) = Finding(map(unsafe_string, (c.cause, c.title, c.summary, c.fix))...,
    c.location == C_NULL ? nothing : unsafe_string(c.location), isnan(c.speedup) ? nothing : c.speedup,
    c.device, c.assumes_independence != 0)

function Base.show(io::IO, finding::Finding)
    print(io, "Finding(", finding.cause)
    finding.speedup === nothing || print(io, ", ", round(finding.speedup; digits=1), "x")
    print(io, ")")
end

Base.show(io::IO, ::MIME"text/plain", finding::Finding) =
    print(io, finding.title, " (", finding.cause, ")\n", finding.summary, "\nFix: ", finding.fix)

"""
What overlapped, what did not, and why. `print` it, read its `findings`, of which the largest gain comes first,
or give it to [`Abreast.json`](@ref) or [`Abreast.html`](@ref).
"""
struct Report
    handle::Handle
    findings::Vector{Finding}
end

function Report(handle::Handle)
    caller = current_caller()
    count = Ref{Csize_t}(0)
    @call caller abreast_count_findings(handle::UInt64, count::Ptr{Csize_t})
    findings = map(1:Int(count[])) do number
        out = sized(CFinding)
        @call caller abreast_get_finding(handle::UInt64, (number - 1)::Csize_t, out::Ptr{CFinding})
        GC.@preserve handle Finding(out[])
    end
    return Report(handle, findings)
end

Base.show(io::IO, report::Report) = print(io, "Report(", join((each.cause for each in report.findings), ", "), ")")
Base.show(io::IO, ::MIME"text/plain", report::Report) = print(io, report)
Base.print(io::IO, report::Report) =
    print(io, chomp(describe(report.handle, get(io, :color, false) ? COLOURED_TEXT : TEXT)))

"The whole [`Report`](@ref), as JSON text."
json(report::Report) = describe(report.handle, JSON)

"The [`Report`](@ref) with its timeline, as one page that needs no other file."
html(report::Report) = describe(report.handle, HTML_PAGE)

struct CExplainOptions
    size::Csize_t
    from_ms::Ptr{Float64}
    to_ms::Ptr{Float64}
    range::Ptr{UInt8}
end

"""
    Abreast.explain(path; from_ms, to_ms, range) -> Report

Read a trace of abreast's or PyTorch's, or an Nsight Systems export. It needs no GPU. The keywords keep only a
span of time, or the NVTX range of that name.
"""
function explain(path::AbstractString; from_ms::Union{Nothing,Real}=nothing, to_ms::Union{Nothing,Real}=nothing,
    range::OptionalText=nothing)
    caller, name = current_caller(), as_string(range)
    limits = Float64[something(from_ms, 0), something(to_ms, 0)]
    handle = on_worker() do
        GC.@preserve limits name begin
            options = CExplainOptions(sizeof(CExplainOptions), from_ms === nothing ? C_NULL : pointer(limits, 1),
                to_ms === nothing ? C_NULL : pointer(limits, 2), c_text(name))
            @made caller abreast_explain(path::Cstring, options::Ref{CExplainOptions})
        end
    end
    return Report(handle)
end

# The handle goes straight to `profile`, so that an interrupt cannot lose it.
function begin_profile(profile::Base.RefValue{UInt64})
    caller = current_caller()
    on_worker() do
        @call caller abreast_begin_profile(profile::Ptr{UInt64})
        Threads.atomic_add!(OPEN_PROFILES, 1)
    end
end

function close_profile(profile::Base.RefValue{UInt64})
    profile[] == 0 && return
    Threads.atomic_sub!(OPEN_PROFILES, 1)
    close(Handle(profile[]))
end

function end_profile(profile::Base.RefValue{UInt64}, file::OptionalText=nothing)
    caller, path = current_caller(), something(file, C_NULL)
    report = apart_from_captures(() -> @made(caller, abreast_end_profile(profile[]::UInt64, path::Cstring)), caller)
    throw_kernel_exception(caller)
    return Report(report)
end

"""
    Abreast.@profile [file=path] expression

Run the expression, wait for the device, and return a [`Report`](@ref) on every task's work meanwhile. On a GPU
that includes other libraries'. `file` also gets the trace, for `abreast explain` or Perfetto.

Run the code once beforehand, or the report will be about Julia's compiler.
"""
macro profile(arguments...)
    is_file(option) = Meta.isexpr(option, :(=)) && option.args[1] === :file
    length(arguments) == 1 || (length(arguments) == 2 && is_file(arguments[1])) ||
        throw(ArgumentError("Write Abreast.@profile expression, or Abreast.@profile file=path expression."))
    file = length(arguments) == 2 ? esc(arguments[1].args[2]) : nothing
    work = :(begin_profile(profile); $(esc(arguments[end])); end_profile(profile, $file))
    return :(local profile = Ref{UInt64}(0); $(expression_followed_by(work, :(close_profile(profile)))))
end
