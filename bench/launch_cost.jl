# What a launch costs its caller from Julia, beside the same loop in C++, whose program is the argument.

using Abreast
using Printf
using Statistics

const SOURCE = """
__global__ void add(float* to, const float* from, float k) { to[threadIdx.x] += k * from[threadIdx.x]; }"""
const ARRAYS, STEPS, REPEATS, ROUNDS = 64, 32, 21, 15
const TARGET_NS = 1000

function time_launches(add::Kernel, arrays::Vector, ones::DeviceArray)
    start = time_ns()
    for _ in 1:STEPS, array in arrays
        add(array, ones, 2.0f0; threads=32)
    end
    return (time_ns() - start) / (STEPS * ARRAYS)
end

function from_julia(add::Kernel, in_scope::Bool)
    ones = DeviceArray(fill(1.0f0, 32))
    arrays = [Abreast.zeros(Float32, 32) for _ in 1:ARRAYS]
    Abreast.wait()
    before = Abreast.counters()
    times = map(1:REPEATS) do _
        time = in_scope ? concurrent(() -> time_launches(add, arrays, ones)) : time_launches(add, arrays, ones)
        Abreast.wait()
        time
    end
    batched = (Abreast.counters() - before).batches != 0
    batched == in_scope && Array(arrays[end])[1] == 2 * STEPS * REPEATS ||
        error("The launches took the wrong path, or gave a wrong answer.")
    return median(times)
end

function main(program::String)
    add = Kernel(SOURCE)
    # On the CPU device, a launch that starts at once mostly measures the waking of a worker thread.
    places = Abreast.device().is_gpu ? (true, false) : (true,)
    rounds = map(1:ROUNDS) do _
        (cpp=parse.(Float64, readlines(`$program $SOURCE $ARRAYS $STEPS $REPEATS`)),
            julia=[from_julia(add, in_scope) for in_scope in places])
    end
    println("A launch with two arrays and a number, in ns, on ", Abreast.device().name, " with Julia ", VERSION)
    println("| Where | C++ | Julia | More | Its range |\n|---|--:|--:|--:|--:|")
    costs = map(enumerate(places)) do (row, in_scope)
        place = in_scope ? "In a `concurrent` block" : "Outside one"
        cpp, julia = [each.cpp[row] for each in rounds], [each.julia[row] for each in rounds]
        more = julia - cpp
        @printf("| %s | %.0f | %.0f | %.0f | %.0f to %.0f |\n",
            place, median(cpp), median(julia), median(more), extrema(more)...)
        median(more)
    end
    maximum(costs) < TARGET_NS || error("A launch from Julia costs over $TARGET_NS ns more than from C++.")
end

main(only(ARGS))
