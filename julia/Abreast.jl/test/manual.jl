# Runs the snippets of docs/julia.md in order, but for those that need CUDA.jl.

page = read(joinpath(CHECKOUT, "docs", "julia.md"), String)
snippets = [found[1] for found in eachmatch(r"```julia\n(.*?)```"s, page) if !startswith(found[1], "using CUDA")]
reader = Module()
@test length(snippets) >= 5
for snippet in snippets
    @test (redirect_stdout(() -> include_string(reader, snippet, "julia.md"), devnull); true)
end
