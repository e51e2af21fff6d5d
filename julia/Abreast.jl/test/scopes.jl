@testset "concurrent batches independent launches" begin
    data, from = Abreast.zeros(UInt32, 4, 16), DeviceArray(UInt32[1, 2, 3, 4])
    ran = counted() do
        result = concurrent() do
            foreach(column -> mix(view(data, :, column), readonly(from), column; threads=4), 1:16)
            :done
        end
        @test result === :done
    end
    @test (ran.batches, ran.batched_launches, ran.launches) == (1, 16, 0)
    @test Array(data) == (1:4) * (1:16)'
end

@testset "a block that throws still ends" begin
    a = Abreast.zeros(Int32, 1)
    for block in (concurrent, urgent, record, work -> reserve(work, 2))
        @test_throws DivideError block(() -> throw(DivideError()))
        @test counted(() -> add(a, 1)).launches == 1
    end
end

@testset "urgent work is not held" begin
    a, b = Abreast.zeros(Int32, 1), Abreast.zeros(Int32, 1)
    reserve(2) do
        @test occursin("reservation already", message(() -> reserve(Returns(0), 2), Abreast.StateError))
        concurrent() do
            @test counted(() -> (add(a, 1); urgent(() -> add(b, 1)))).launches == 1
            @test counted(() -> (add(a, 1); Abreast.flush())).launches == 1
        end
    end
    Abreast.wait(a, [b])
    @test isready(a) && isready(b)
    @test (Array(a), Array(b)) == ([2], [1])
    @test occursin("0 SMs", message(() -> reserve(Returns(0), 0)))
end

@testset "a plan runs a number of times, or until a flag is true" begin
    count_to = Kernel("__global__ void count_to(int* n, int* done) { *done = ++*n % 50 == 0; }")
    count, done = Abreast.zeros(Int32, 1), Abreast.zeros(Int32, 1)
    plan = record(() -> count_to(count, done; threads=1))
    @test (run(plan, 3), run(plan, 1000; until=done), run(plan, 20; until=done)) == (3, 47, 20)
    @test Array(count) == [70]
    @test occursin("0 or more", message(() -> run(plan, -1)))
end

@testset "a plan replays, and keeps its arrays" for tune in (false, true)
    total = Abreast.zeros(Int32, 1)
    plan = record(; tune) do
        add(total, 2)
        @test occursin("only recorded", message(() -> Array(total), Abreast.StateError))
        @test occursin("inside record", message(() -> record(Returns(0)), Abreast.StateError))
    end
    @test Array(total) == [0]
    @test counted(() -> foreach(_ -> run(plan), 1:20)).replays >= 19
    @test Array(total) == [40]
    @test occursin("add[1, 1]", shown(plan))
    close(total)
    @test isnothing(wait(run(plan)))
    close(plan)
    @test occursin("This plan has been closed", message(() -> run(plan)))
    @test isready(run(record(Returns(0))))
end
