in_turn() = foreach(d -> wait(twice(d; threads=400)), data)
in_turn()  # or the report is about Julia's compiler
report = Abreast.@profile in_turn()
println(report)
@assert occursin("64 kernels", string(report))
