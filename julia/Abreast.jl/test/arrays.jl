@testset "copies both ways" begin
    values = Int32[1 3 5; 2 4 6]
    a = DeviceArray(values)
    @test a isa DeviceMatrix{Int32} && size(a) == (2, 3) && sizeof(a) == 24
    @test Array(a) == collect(a) == values
    @test Array(DeviceVector(1:3)) == [1, 2, 3]
    @test Array(DeviceArray{Int32}(values')) == values'
    @test copyto!(zeros(7), a) == [1:6; 0]
    @test Array(copyto!(Abreast.pinned(Int32, 2, 3), a)) == values
    @test Array(a[2:3]) == [2, 3] && Array(a[:, 2]) == [3, 4]
    @test Array(DeviceVector{Int32}(undef, 0)) == []

    copies = (copy(a), deepcopy(a))
    @test Array(fill!(a, 7)) == fill(7, 2, 3)
    @test Array(fill!(a, 0)) == zeros(2, 3)
    @test all(each -> Array(each) == values, copies)
    @test Array(fill!(DeviceVector{Float32}(undef, 1), -0.0))[1] === -0.0f0

    large = rand(Xoshiro(1), Int32, 3 << 20)
    @test Array(DeviceArray(large)) == large
end

@testset "views count from 1, and share the memory" begin
    values = reshape(Int32.(1:12), 3, 4)
    a = DeviceArray(values)
    for indices in ((2:5,), (:, 2), (:, 2:3), (2:3, 4), (2, 3), (5:4,))
        @test Array(view(a, indices...)) == view(values, indices...)
    end
    add(view(view(a, :, 2:3), 2:3), 100; threads=2)
    @test Array(vec(a)) == [1:4; 105; 106; 7:12]
    @test pointer(view(a, :, 2)) == pointer(a) + 12
    @test Array(reinterpret(UInt8, view(a, 1:1))) == [1, 0, 0, 0]
    @test size(reshape(a, :, 6)) == (2, 6)
end

@testset "refuses what it cannot do" begin
    a = Abreast.zeros(Int32, 3, 4)
    @test_throws BoundsError view(a, 0:2)
    @test_throws BoundsError copyto!(a, zeros(Int32, 13))
    @test_throws BoundsError copyto!(zeros(Int32, 11), a)
    @test_throws DimensionMismatch reshape(a, 5)
    @test_throws OverflowError DeviceArray{Int32}(undef, typemax(Int))
    @test_throws Abreast.OutOfMemory DeviceArray{Int32}(undef, 1 << 58)
    @test occursin("gaps", message(() -> view(a, 1, :)))
    @test occursin("gaps", message(() -> view(a, 1:2:5)))
    @test occursin("one at a time", message(() -> a[1, 1]))
    @test occursin("negative", message(() -> DeviceArray{Int32}(undef, -1, -1)))
    @test occursin("isbitstype", message(() -> DeviceArray(["text"])))
    @test occursin("whole number", message(() -> reinterpret(Int64, a)))
    @test occursin("holds float32", message(() -> copyto!(a, reinterpret(Float32, copy(a)))))
end

@testset "a closed array throws" begin
    a = DeviceArray(Int32[1, 2])
    part = view(a, 1:1)
    @test shown(a) == "2-element $(DeviceVector{Int32}):\n 1\n 2"
    close(a)
    close(a)
    for use in (Array, wait, pointer, a -> add(a, 1))
        @test occursin("This array has been closed", message(() -> use(part)))
    end
    @test endswith(shown(a), "(closed)")
end
