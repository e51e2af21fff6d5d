import gc
import sys

import numpy as np
import pytest

import abreast as ab

# Each takes (float* out, const float* in, int n), and is launched with blocks of 64.
BODIES = {
    "saxpy": "if (i < n) out[i] = 1.7f * in[i] + out[i];",
    "transcendental": "if (i < n) out[i] = sinf(100 * in[i]) * expf(in[i]) / (1 + in[i] * in[i]);",
    "denormal": "if (i < n) out[i] = in[i] * 1e-30f * 1e-10f;",
    "grid_stride": "for (int j = i; j < n; j += gridDim.x * blockDim.x) out[j] += in[n - 1 - j] * gridDim.x;",
    "reverse_in_block": """__shared__ float s[64]; s[threadIdx.x] = in[i % n]; __syncthreads();
                           if (i < n) out[i] = s[63 - threadIdx.x];""",
    "warp_sum": """float v = in[i % n]; for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
                   if (threadIdx.x % 32 == 0) out[i / 32] = v;""",
    "histogram": "if (i < n) atomicAdd(out + int(fabsf(in[i]) * 10) % 16, 1.0f);",
    "complex_power": "if (i < n) { complex<float> z(in[i], 0.5f); out[i] = abs(z * z + z); }",
    "halves": "if (i < n) out[i] = __half2float(__hmul(__float2half(in[i]), __float2half(3.0f)));",
    "block_scan": """using Scan = cub::BlockScan<float, 64>; __shared__ typename Scan::TempStorage t;
                     float v; Scan(t).InclusiveSum(in[i % n], v); if (i < n) out[i] = v;""",
}
HEADERS = {"complex_power": "cupy/complex.cuh", "halves": "cuda_fp16.h", "block_scan": "cub/block/block_scan.cuh"}


@pytest.mark.parametrize("name", BODIES)
def test_a_raw_kernel_batches_bit_for_bit(cp, ran, name):
    include = f"#include <{HEADERS[name]}>\n" if name in HEADERS else ""
    theirs = cp.RawKernel(
        f"""{include}extern "C" __global__ void {name}(float* out, const float* in, int n) {{
              const int i = blockIdx.x * blockDim.x + threadIdx.x; {BODIES[name]} }}""",
        name,
    )
    ours = ab.kernel(theirs)
    random = np.random.default_rng(0)
    inputs = [cp.asarray(random.standard_normal(50 + 9 * case, np.float32)) for case in range(40)]
    expected, found = [cp.ones_like(each) for each in inputs], [cp.ones_like(each) for each in inputs]
    for out, values in zip(expected, inputs, strict=True):
        theirs((1 + values.size // 64,), (64,), (out, values, np.int32(values.size)))
    ran()
    with ab.concurrent():
        for out, values in zip(found, inputs, strict=True):
            ours[1 + values.size // 64, 64](out, values, values.size)
    assert ran().batched_launches == 40, ours.why_not_batched
    assert cp.concatenate(found).get().tobytes() == cp.concatenate(expected).get().tobytes()


def test_a_modules_templates_and_variables_are_cupys_own(cp):
    module = cp.RawModule(
        code="""__constant__ float factor;
                template <class T> __global__ void scale(T* d, T extra) { d[threadIdx.x] *= factor + extra; }
                template <class T> __global__ void negate(T* d) { d[threadIdx.x] *= -1; }""",
        name_expressions=["scale<double>", "negate<double>"],
    )
    scale, negate = ab.kernel(module.get_function("scale<double>")), ab.kernel(module, "negate<double>")
    assert (scale.why_not_batched, negate.why_not_batched) == ("", "")
    factor = cp.ndarray((1,), np.float32, module.get_global("factor"))
    data = ab.array([1.0, 2.0])
    for factor[0] in (2, 4):
        scale[1, 2](data, 1)
        negate[1, 2](data)
    assert data.numpy().tolist() == [15, 30]
    assert scale.symbol("factor").numpy().tolist() == [4]


def test_a_kernel_that_only_cupy_can_compile_runs_unbatched(cp):
    source = """#include <cuComplex.h>
                extern "C" __global__ void square(cuFloatComplex* d) { d[0] = cuCmulf(d[0], d[0]); }"""
    square = ab.kernel(cp.RawKernel(source, "square", translate_cucomplex=True))
    data = cp.array([1 + 2j], np.complex64)
    square[1, 1](data)
    assert "no PTX" in square.why_not_batched
    assert data.get()[0] == -3 + 4j


GRID_BARRIER = """#include <cooperative_groups.h>
extern "C" __global__ void rotate(int* d) {
  const int next = d[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  d[blockIdx.x] = next;
}"""


@pytest.mark.parametrize("built", ["source", "cubin"])
def test_a_cooperative_kernel_stays_so(cp, tmp_path, ran, built):
    if built == "cubin":
        image, _ = cp.cuda.compiler.compile_using_nvrtc(GRID_BARRIER, cp._core.core.assemble_cupy_compiler_options(()))
        (tmp_path / "rotate.cubin").write_bytes(image)
    where = {"code": GRID_BARRIER} if built == "source" else {"path": str(tmp_path / "rotate.cubin")}
    rotate = ab.kernel(cp.RawModule(**where, enable_cooperative_groups=True), "rotate")
    arrays = [ab.array(np.arange(64, dtype=np.int32)) for _ in range(4)]
    with ab.concurrent():
        for array in arrays:
            rotate[64, 1](array, cooperative=False)
    assert [array.numpy().tolist() for array in arrays] == [[*range(1, 64), 0]] * 4
    assert (ran().launches, "cooperatively" in rotate.why_not_batched) == (4, True)
    with pytest.raises(ab.ArgumentError, match="cooperative launch needs all 1000000 blocks"):
        rotate[1_000_000, 1](arrays[0])


def test_cupy_12_has_its_headers_found_without_its_help(cp, monkeypatch):
    monkeypatch.setattr(cp, "__version__", "12.0.0")
    monkeypatch.delattr(cp._core.core, "assemble_cupy_compiler_options")
    source = """#include <cupy/complex.cuh>
                extern "C" __global__ void square(complex<float>* d) { d[0] *= d[0] * SIGN; }"""
    square, data = ab.kernel(cp.RawKernel(source, "square", ("-DSIGN=-1.0f",))), np.array([1 + 2j], np.complex64)
    square[1, 1](data)
    assert (data[0], square.why_not_batched) == (3 - 4j, "")


def test_a_callback_has_its_stream_current_and_its_value_comes_back(cp, k):
    ours = ab.zeros(4, np.float32)
    k.add[1, 4](ours, 2)
    other = cp.arange(4, dtype=np.float32)

    def product(stream):
        assert cp.cuda.get_current_stream().ptr == int(stream) != 0
        return {"dot": cp.dot(cp.asarray(ours), other), "scaled": other * 3}

    result = ab.task(product, reads=[ours, other]).result()
    assert cp.cuda.get_current_stream().ptr == 0
    k.add_from[1, 4](ours, result["scaled"])
    assert (float(result["dot"]), ours.numpy()[3]) == (12, 11)


def test_captured_temporaries_get_a_pool_of_their_own(cp):
    data = cp.ones(1000, np.float32)
    with ab.record() as plan:
        ab.task(lambda stream: cp.copyto(data, (data + 1) * 2), writes=data, capture=True)
    for _ in range(3):
        cp.get_default_memory_pool().free_all_blocks()
        gc.collect()
        others = [cp.full(1000, 7, np.float32) for _ in range(10)]
        plan.run()
    assert data.get()[0] == 22
    assert all(bool((each == 7).all()) for each in others)


def test_a_stream_may_be_dropped_before_its_scope_ends(cp, k):
    data = cp.zeros(4, np.float32)
    cp.cuda.Device().synchronize()
    with ab.concurrent():
        with cp.cuda.Stream(non_blocking=True):
            k.add[1, 4](data, 1)
        gc.collect()
    ab.wait()
    assert data.get()[0] == 1


def test_a_gpus_array_is_refused_on_the_cpu_device(cp):
    with pytest.raises(ab.ArgumentError, match="cpu cannot reach"):
        ab.Runtime("cpu").asarray(cp.zeros(4))


def test_an_array_needs_no_python_reader_until_its_stream_has_changed(cp, monkeypatch):
    add = ab.kernel("__global__ void add(int* d) { d[threadIdx.x] += 1; }")
    data, reads = cp.zeros(64, np.int32), []
    add[1, 64](data)
    with ab.concurrent():
        add[1, 64](data)
        current = cp.cuda.get_current_stream
        monkeypatch.setattr(
            cp.cuda,
            "get_current_stream",
            lambda *device: reads.append(sys._getframe(1).f_code.co_name) or current(*device),
        )
        add[1, 64](data)
        assert "_read_cupy" not in reads
        data.shape = (8, 8)
        add[1, 64](data)
    stream = cp.cuda.Stream(non_blocking=True)
    cp.cuda.Device().synchronize()
    with ab.concurrent():
        add[1, 64](data)
        with stream:
            add[1, 64](data)
    assert "_read_cupy" in reads
    with stream:
        assert (data == 6).all()
