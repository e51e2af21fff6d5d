@testset "agrees with Statistics for $T" for T in (Float64, Float32, Int16, ComplexF64)
    values = rand(Xoshiro(1), T, 40, 5)
    exact = T <: Complex ? values : Float64.(values)
    for dims in 1:2, corrected in (true, false)
        expected = cov(exact; dims, corrected)
        on_device = cov(DeviceArray(values); dims, corrected)
        @test on_device isa DeviceMatrix{float(T)}
        @test Array(on_device) ≈ expected
        @test Abreast.cov(values; dims, corrected) ≈ expected
    end
end

@testset "keeps its accuracy far from zero" begin
    values = 10_000 .+ randn(Xoshiro(2), Float32, 20_000, 3)
    @test Abreast.cov(values) ≈ cov(Float64.(values)) rtol = 1e-6
end

@testset "takes vectors, wrappers and edge cases" begin
    values = [1.0 2; 3 5; 4 11]
    @test cov(view(DeviceArray(values), :, 2)) ≈ var(values[:, 2])
    @test Abreast.cov(values'; dims=2) ≈ cov(values)
    @test all(isnan, Abreast.cov(ones(1, 2)))
    @test size(Abreast.cov(ones(3, 0))) == (0, 0)
    @test occursin("dims is 3", message(() -> Abreast.cov(values; dims=3)))
    @test occursin("Float64.(X)", message(() -> Abreast.cov(Any[1 2; 3 4])))
    @test occursin("cannot be recorded", message(() -> record(() -> Abreast.cov(values)), Abreast.StateError))
end
