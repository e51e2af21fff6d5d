# Holds Abreast.jl to each release's names, methods, snippets and example.

using Test

include("julia_surface.jl")

evaluated(text) = Core.eval(Main, Meta.parse(text))

function has_method(today, call)
    signature = try
        evaluated(call["signature"])
    catch error
        error isa UndefVarError ? (return false) : rethrow()
    end
    return any(today) do method
        keywords = string.(Base.kwarg_decl(method))
        signature <: method.sig && (call["keywords"] ⊆ keywords || any(endswith("..."), keywords))
    end
end

@testset verbose = true "Release $release" for release in filter(contains(r"^\d"), readdir(@__DIR__))
    folder = joinpath(@__DIR__, release)
    frozen = TOML.parsefile(joinpath(folder, "julia.toml"))

    @testset "names" begin
        @test setdiff(frozen["exported"], string.(names(Abreast))) == []
        @test filter(name -> !isdefined(Abreast, Symbol(name)), frozen["public"]) == []
        for (name, old) in frozen["types"]
            type = getfield(Abreast, Symbol(name))
            @test type <: evaluated(old["supertype"])
            @test isempty(old["fields"]) || old["fields"] ⊆ string.(fieldnames(type))
        end
    end

    @testset "methods" begin
        today = own_methods(Symbol.(frozen["public"]))
        @test filter(call -> !has_method(today, call), frozen["methods"]) == []
    end

    @testset "snippets" begin
        reader = Module()
        snippets = filter(endswith(".jl"), readdir(joinpath(folder, "snippets"); join=true))
        @test !isempty(snippets)
        for snippet in snippets
            startswith(read(snippet, String), "using CUDA") && continue
            @test (redirect_stdout(() -> Base.include(reader, snippet), devnull); true)
        end
    end

    @testset "example" begin
        example, printed = Module(), IOBuffer()
        Base.include(example, joinpath(folder, "examples", "julia", "overlap.jl"))
        Core.eval(example, :(main($printed)))
        @test occursin("are right", String(take!(printed)))
    end
end
