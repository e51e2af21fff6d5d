# Two tasks, each with its own kernel. Small kernels overlap; large dot products cannot. The reports say why.
#
#     julia --project=julia/Abreast.jl julia/Abreast.jl/examples/overlap.jl

using Abreast

const SOURCE = """
__global__ void logistic(double* x, int steps) {
  double value = x[threadIdx.x];
  for (int step = 0; step < steps; ++step) value = 2.5 * value * (1 - value);
  x[threadIdx.x] = value;
}

__global__ void dottie(double* x, int steps) {
  double value = x[threadIdx.x];
  for (int step = 0; step < steps; ++step) value = cos(value);
  x[threadIdx.x] = value;
}

__global__ void dot(double* total, const float* x, const float* y, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, static_cast<double>(sum));
}"""

in_turn(launches) = foreach(launch -> wait(launch()), launches)

overlapped(launches) = @sync for launch in launches
    Threads.@spawn wait(launch())
end

const TIMED_RUNS = 5
const RUNS = 2 * (TIMED_RUNS + 2)

function compare(io::IO, title::String, launches...)
    return map((in_turn, overlapped)) do schedule
        seconds = minimum(@elapsed(schedule(launches)) for _ in 1:TIMED_RUNS)
        report = last([Abreast.@profile(schedule(launches)) for _ in 1:2])  # the first compiles the profiler's calls
        println(io, "== $title, $(replace(string(nameof(schedule)), '_' => ' ')): $(round(1000seconds; digits=2)) ms\n")
        println(io, report, "\n")
        report
    end
end

function main(io::IO=stdout)
    device = Abreast.device()
    logistic, dottie, dot = (Kernel(SOURCE; name) for name in ("logistic", "dottie", "dot"))

    a, b = (DeviceArray(fill(0.25, 32)) for _ in 1:2)
    steps = device.is_gpu ? 50_000 : 12_000
    kernels = compare(io, "Two small kernels",
        () -> logistic(a, 10steps; threads=32),
        () -> dottie(b, steps; threads=32))

    n = device.is_gpu ? 1 << 27 : 1 << 21
    w, x, y, z = (DeviceArray(fill(Float32(value), n)) for value in 1:4)
    totals = Abreast.zeros(Float64, 2)
    shape = (threads=256, blocks=8 * device.sms)
    dots = compare(io, "Two large dot products",
        () -> dot(view(totals, 1), w, x, n; shape..., name="first dot"),
        () -> dot(view(totals, 2), y, z, n; shape..., name="second dot"))

    right = all(Array(a) .≈ 0.6) && all(Array(b) .≈ cos.(Array(b))) && Array(totals) == RUNS * [2n, 12n]
    right || error("The answers are wrong.")
    println(io, "The answers on $(device.id) are right.")
    return (; kernels, dots)
end

abspath(PROGRAM_FILE) == @__FILE__() && main()
