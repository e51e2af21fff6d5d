@testset "has the library's version" begin
    @test Abreast.version() == pkgversion(Abreast)
end

@testset "finds an installed library by the command on PATH" begin
    mktempdir() do prefix
        command = touch(joinpath(mkdir(joinpath(prefix, "bin")), "abreast"))
        library = touch(joinpath(mkdir(joinpath(prefix, "lib")), "libabreast.so"))
        chmod(command, 0o755)
        @test library in withenv(Abreast.library_candidates, "PATH" => dirname(command), "ABREAST_LIBRARY" => nothing)
    end
end

@testset "says how to get a library that is missing, or wrong" begin
    with(path) = withenv(() -> message(Abreast.open_library, Abreast.DeviceError), "ABREAST_LIBRARY" => path)
    @test occursin(r"/missing/libabreast.so.*make install"s, with("/missing/libabreast.so"))
    @test occursin("older than this Abreast.jl", with("libm.so.6"))
end

@testset "chooses a device for one task" begin
    default = Abreast.device()
    @test fetch(Threads.@spawn Abreast.device!("cpu")).id == "cpu"
    @test occursin("cuda:N", message(() -> Abreast.device!("tpu")))
    @test Abreast.device().id == default.id
    @test startswith(shown(default), default.id)
end
