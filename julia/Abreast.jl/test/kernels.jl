struct Assignment
    to::Ptr{Int32}
    value::Int32
end

@enum Mode::Int32 SLOW = 5

@testset "converts numbers, and passes structs" begin
    out = Abreast.zeros(Float64, 5)
    numbers(out, -3, 0.5, true, (1.0f0, 2.0f0), SLOW)
    @test Array(out) == [-3, 0.5, 1, 2, 5]

    a = Abreast.zeros(Int32, 1)
    assign(Assignment(pointer(a), 42); writes=a)
    @test Array(a) == [42]
    shape(a; blocks=(1, 2), threads=(1, 3, 4), shmem=4, reads=[out], name="named")
    @test Array(a) == [234]
end

@testset "compiles a file, with options" begin
    mktempdir() do folder
        file = joinpath(folder, "set.cu")
        write(file, "template <class T> __global__ void set(T* out) { *out = VALUE; }")
        set = Kernel(; file, name="set<int>", options="-DVALUE=9")
        a = Abreast.zeros(Int32, 1)
        wait(set(a))
        @test Array(a) == [9] && repr(set) == "Kernel(set<int>)"
        close(set)
        @test occursin("This kernel has been closed", message(() -> set(a)))
    end
    @test occursin("nonsense", message(() -> Kernel("__global__ void f() { nonsense; }"), Abreast.CompileError))
    @test occursin("missing.cu", message(() -> Kernel(file="missing.cu")))
    @test occursin("Kernel(file=", message(() -> Kernel("set.cu")))
    @test occursin("Name one of: add, mix", message(() -> Kernel(SOURCE)))
    @test occursin("just one", message(Kernel))
    @test occursin("NUL", message(() -> Kernel("a\0b")))
end

@testset "a wrong argument throws, and submits nothing" begin
    a, floats = Abreast.zeros(Int32, 4), Abreast.zeros(Float32, 4)
    ran = counted() do
        @test occursin("add: argument 1 is a float32 array", message(() -> add(floats, 1)))
        @test occursin("takes 2 arguments", message(add))
        @test occursin("Pass an integer", message(() -> add(a, 1.5)))
        @test occursin("does not fit", message(() -> add(a, 1 << 40)))
        @test occursin("Pass an int32 array", message(() -> add(pointer(a), 1)))
        @test occursin("DeviceArray(x)", message(() -> add(Int32[1], 1)))
        @test occursin("DeviceArray(x)", message(() -> add(a', 1)))
        @test occursin("String cannot go", message(() -> add(a, "1")))
        @test occursin("Nothing cannot go", message(() -> add(a, nothing)))
        @test occursin("threads is -1", message(() -> add(a, 1; threads=-1)))
        @test occursin("too large", message(() -> add(a, 1; threads=5000)))
        @test occursin("blocks is (1, 1, 1, 1)", message(() -> add(a, 1; blocks=(1, 1, 1, 1))))
        @test occursin("shmem is -1", message(() -> add(a, 1; shmem=-1)))
        @test occursin("reads and writes take", message(() -> add(a, 1; reads=1)))
        odd = reinterpret(Int32, view(reinterpret(UInt8, a), 2:5))
        @test occursin("add: writes[2] is not aligned", message(() -> add(a, 1; writes=(a, odd))))
    end
    @test ran.tasks == 0
end
