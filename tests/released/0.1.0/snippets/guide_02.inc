struct Pair { float* to; const float* from; };
auto assign = ab::kernel(R"(
    struct Pair { float* to; const float* from; };
    __global__ void assign(Pair p) { p.to[threadIdx.x] = p.from[threadIdx.x]; })");
assign[{.grid = 1, .block = 4, .reads = {x}, .writes = {y}}](Pair{y.data(), x.data()});
assert(y.to_vector() == x.to_vector());
