const char* source = R"(
    __constant__ float offset;
    template <class T> __global__ void scale(T* data, T* by) { data[threadIdx.x] *= by[0] * SIGN; }
    __global__ void shift(float* data) { data[threadIdx.x] += offset; })";

auto scale = ab::kernel(source, {.name = "scale<float>", .options = {"-DSIGN=-1"}, .reads = {1}});
auto shift = ab::kernel(source, {.name = "shift", .options = {"-DSIGN=-1"}});
ab::copy(shift.symbol<float>("offset"), std::vector{3.0F});
shift[{1, 4}](y);
scale[{1, 4}](y, x.slice(1, 2));
assert(y.to_vector() == std::vector<float>(4, -6));
