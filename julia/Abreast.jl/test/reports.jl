causes(report::Abreast.Report) = [finding.cause for finding in report.findings]

@testset "explains a trace" begin
    trace = joinpath(CHECKOUT, "examples", "traces", "stalled_solver.json.gz")
    report = Abreast.explain(trace)
    finding = first(report.findings)
    @test finding.cause == "host-sync" && finding.speedup > 3 && finding.assumes_independence
    @test startswith(finding.location, "stalled_solver.py:") && occursin("Fix: ", shown(finding))
    @test occursin("32 kernels", shown(report)) && !occursin('\e', string(report))
    @test occursin('\e', sprint(print, report; context=:color => true))
    @test occursin("\"host-sync\"", Abreast.json(report)) && occursin("<html", Abreast.html(report))
    @test occursin("7 kernels", string(Abreast.explain(trace; from_ms=0, to_ms=8)))
    @test occursin("nowhere", message(() -> Abreast.explain(trace; range="nowhere")))
    @test occursin("missing.json", message(() -> Abreast.explain("missing.json"), Abreast.TraceError))
end

@testset "@profile records, saves, and ends on an exception" begin
    a = Abreast.zeros(Int32, 1)
    wait(a)
    @test_throws DivideError Abreast.@profile throw(DivideError())
    mktempdir() do folder
        file = joinpath(folder, "trace.json.gz")
        report = Abreast.@profile file = file submissions = [add(a, 1) for _ in 1:3]
        @test all(isready, submissions)
        @test occursin("3 kernels", string(report)) && occursin("3 kernels", string(Abreast.explain(file)))
    end
    @test Abreast.OPEN_PROFILES[] == 0
end

@testset "a profiled wait lets other tasks run" begin
    a = Abreast.zeros(Int32, 1)
    Abreast.@profile gated(a) do open
        @async open()
        @test Array(a) == [1]
    end
end

module Example
include(joinpath(@__DIR__, "..", "examples", "overlap.jl"))
end

@testset "the example's reports name the causes" begin
    # On a busy machine a launch can be late for other reasons, and a report then rightly gives those.
    @test any(1:5) do _
        (; kernels, dots) = Example.main(Abreast.device().is_gpu ? stdout : devnull)
        "host-sync" in causes(kernels[1]) && "host-sync" ∉ causes(kernels[2]) && "gpu-full" in causes(dots[2])
    end
end
