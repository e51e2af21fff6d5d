using Abreast
using Random
using Statistics
using Test

const CHECKOUT = normpath(@__DIR__, "..", "..", "..")

const SOURCE = """
__global__ void add(int* data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void mix(unsigned* to, unsigned* from, unsigned k) {
  to[threadIdx.x] = 3 * to[threadIdx.x] + k * from[threadIdx.x];
}
__global__ void numbers(double* out, signed char a, float b, bool c, float2 d, int e) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d.y, out[4] = e;
}
__global__ void shape(int* out) {
  extern __shared__ int room[];
  room[0] = 100 * gridDim.y + 10 * blockDim.y + blockDim.z;
  out[0] = room[0];
}
struct Assignment { int* to; int value; };
__global__ void assign(Assignment a) { a.to[0] = a.value; }
__global__ void after_gate(int* data, const volatile int* gate) {
  while (*gate == 0) __nanosleep(1000);
  data[0] += 1;
}"""

# A busy machine's timings would decide what is batched, so the runtime starts without that rule.
withenv(Abreast.device, "ABREAST_BATCH" => "always")

const add, mix, numbers, shape, assign, after_gate =
    (Kernel(SOURCE; name) for name in ("add", "mix", "numbers", "shape", "assign", "after_gate"))

"What the device does during `work()`, which starts with nothing held."
function counted(@nospecialize(work))
    Abreast.wait()
    before = Abreast.counters()
    work()
    return Abreast.counters() - before
end

"The message of the `type` that `work()` throws."
function message(@nospecialize(work), type::Type=ArgumentError)
    try
        work()
    catch error
        error isa type || rethrow()
        return sprint(showerror, error)
    end
    return "(nothing was thrown)"
end

"Call `work(open)` while a kernel that adds 1 to `data[1]` waits on the device for `open()`."
function gated(@nospecialize(work), data::DeviceArray)
    gate = Abreast.pinned(Int32, 1)
    flag = pointer(gate)
    unsafe_store!(flag, 0)
    after_gate(data, gate)
    try
        work(() -> unsafe_store!(flag, 1))
    finally
        unsafe_store!(flag, 1)
        wait(gate)
    end
end

shown(value) = sprint(show, MIME("text/plain"), value)

@testset verbose = true "Abreast on $(Abreast.device().id), $(Threads.nthreads()) threads" begin
    @testset "$file" for file in (
        "library.jl", "arrays.jl", "kernels.jl", "scopes.jl", "tasks.jl", "covariance.jl", "other_libraries.jl",
        "interrupts.jl", "reports.jl", "manual.jl")
        include(file)
    end
end
