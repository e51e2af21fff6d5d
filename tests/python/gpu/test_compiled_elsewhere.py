"""Kernels that PyCUDA, cuda.core and Triton have compiled."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

import abreast as ab

SOURCE = """
__device__ float offset;
__global__ void scale(float* data, char sign, float factor, long long n) {
  if (threadIdx.x < n) data[threadIdx.x] = sign * factor * data[threadIdx.x] + offset;
}
__global__ void add(float* to, const float* from) { to[threadIdx.x] += from[threadIdx.x]; }
__global__ void nothing() {}
"""
TYPED = np.int8(-1), np.float32(2), np.int64(3)


def ones():
    return np.ones(4, np.float32)


@pytest.fixture
def module(pycuda):
    return pycuda.compiler.SourceModule(SOURCE)


def test_a_pycuda_kernel_takes_every_kind_of_memory(pycuda, module):
    driver = pycuda.driver
    with ThreadPoolExecutor(1) as pool:
        scale = pool.submit(ab.kernel, module.get_function("scale")).result()
    assert (scale.name, scale.why_not_batched) == ("scale", "")
    assert (scale.effects.arguments, scale.effects.variables) == (["written", *["value"] * 3], {"offset": "read"})
    array, block, on_host = pycuda.gpuarray.to_gpu(ones()), driver.to_device(ones()), ones()
    pooled = pycuda.gpuarray.to_gpu(ones(), allocator=pycuda.tools.DeviceMemoryPool().allocate)
    for memory in (array, block, driver.InOut(on_host), pooled.gpudata):
        scale[1, 4](memory, *TYPED)
    for values in (array.get(), driver.from_device_like(block, ones()), on_host, pooled.get()):
        assert values.tolist() == [-2, -2, -2, 1]
    assert ab.asarray(block).view(np.float32).numpy().tolist() == [-2, -2, -2, 1]

    ab.kernel(module, "add")[1, 4](driver.In(on_host), array)
    assert on_host.tolist() == [-2, -2, -2, 1]
    ab.kernel(module, "nothing")[1, 1]().wait()


def test_python_numbers_need_the_types_from_ptx_or_prepare(pycuda, module):
    data = ab.array(ones())
    ab.kernel(module, "scale")[1, 4](data, 1, 1, 4)
    untyped = ab.kernel(pycuda.driver.module_from_buffer(pycuda.compiler.compile(SOURCE)).get_function("scale"))
    assert "make it with SourceModule" in untyped.why_not_batched
    with pytest.raises(ab.ArgumentError, match=r"argument 3 is the int64 2.*np\.float32"):
        untyped[1, 4](data, np.int8(1), 2, np.int64(4))
    with pytest.raises(ab.ArgumentError, match="argument 3 .* Pass a value of 4 bytes"):
        untyped[1, 4](data, np.int8(1), np.float64(2), np.int64(4))
    ab.kernel(pycuda.compiler.SourceModule(SOURCE).get_function("scale").prepare("Pbfq"))[1, 4](data, -1, 2, 3)
    ab.kernel(pycuda.compiler.SourceModule(SOURCE, no_extern_c=True), "_Z5scalePfcfx")[1, 4](data, -1, 2, 3)
    assert data.numpy().tolist() == [4, 4, 4, 1]


@pytest.mark.parametrize("types", [None, "PP", [None, np.intp]])
def test_an_offset_into_a_block_is_ordered(pycuda, module, types):
    function = module.get_function("add")
    add = ab.kernel(function.prepare(types) if types else function)
    block, source = pycuda.driver.to_device(ones()), pycuda.gpuarray.to_gpu(ones())
    with ab.concurrent():
        ab.host_task(lambda: time.sleep(0.02) or ab.zero(block), writes=block)
        add[1, 2](np.intp(block) + 4, source)
    assert pycuda.driver.from_device_like(block, ones()).tolist() == [0, 1, 1, 0]


def test_a_pycuda_kernel_runs_in_a_plan_with_its_modules_variable(pycuda, module, ran):
    scale, factor = ab.kernel(module.get_function("scale")), ab.param(np.float32(1))
    offset = scale.symbol("offset", np.float32)
    offset[...] = 1
    arrays = [pycuda.gpuarray.to_gpu(ones()) for _ in range(3)]
    with ab.record() as plan:
        for array in arrays:
            scale[1, 4](array, np.int8(1), factor, np.int64(4), reads=offset)
    for factor.value in np.float32([2, 3]):
        plan.run()
    assert [array.get()[0] for array in arrays] == [10] * 3
    assert ran().batched_launches == 6


def test_a_pycuda_kernel_is_not_given_the_ptx_of_a_header_that_has_changed(pycuda, tmp_path):
    modules = []
    for amount in (1, 2):
        (tmp_path / "amount.h").write_text(f"#define AMOUNT {amount}")
        source = '#include "amount.h"\n__global__ void add(float* to) { *to += AMOUNT; }'
        modules.append(pycuda.compiler.SourceModule(source, include_dirs=[str(tmp_path)]))
    kernels, data = [ab.kernel(each, "add") for each in modules], ab.zeros(4, np.float32)
    with ab.concurrent():
        for which in range(4):
            kernels[which // 2][1, 1](data[which : which + 1])
    assert data.numpy().tolist() == [1, 1, 2, 2]
    assert ("has a header changed" in kernels[0].why_not_batched, kernels[1].why_not_batched) == (True, "")


def test_pycuda_may_be_imported_first(pycuda):
    script = """import pycuda.autoinit, pycuda.compiler, abreast as ab
print(ab.kernel(pycuda.compiler.SourceModule("__global__ void k(float* x) { *x = 1; }"), "k").effects.arguments)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['written']\n"


def test_a_triton_kernel_is_batched_and_refuses_what_it_was_not_built_for(torch, ran):
    triton = pytest.importorskip("triton")
    tl = globals()["tl"] = triton.language

    @triton.jit
    def add_share(y, x, a, n, size: tl.constexpr):
        at = tl.arange(0, size)
        values = tl.load(x + at, at < n, 0)
        tl.store(y + at, tl.load(y + at, at < n) + a * values / tl.sum(values), at < n)

    x, expected = torch.rand(256, device="cuda"), torch.zeros(256, device="cuda")
    kernel, ys = ab.kernel(add_share[(1,)](expected, x, 2.0, 224, 256)), [torch.zeros_like(x) for _ in range(8)]
    assert kernel.effects.arguments[:4] == ["written", "read", "value", "value"]
    with ab.concurrent():
        for y in ys:
            kernel[1](y, x, 2.0, 224, 256)
    assert all(torch.equal(y, expected) for y in ys)
    assert ran().batched_launches == 8
    for wrong, words in [
        ((ys[0], x[1:], 2.0, 224, 256), "x as an array that starts at a multiple of 16"),
        ((ys[0], x.double(), 2.0, 224, 256), "x as a float32 array"),
        ((ys[0], x, 2.0, 225, 256), "n as a multiple of 16"),
        ((ys[0], x, 2.0, 224, 128), "size as 256"),
        ((ys[0], x, 2.0, 3 << 30, 256), "argument 4 .* does not fit"),
        ((ys[0], x), "takes 5 arguments"),
    ]:
        with pytest.raises(ab.ArgumentError, match=words):
            kernel[1](*wrong)


def test_each_pycuda_kernel_is_found_in_few_launches_whatever_its_arguments(pycuda, monkeypatch):
    module = pycuda.compiler.SourceModule(
        """
        __device__ int seen;
        template <int N> struct Bytes { char at[N]; };
        template <int N> __global__ void take(Bytes<N> bytes) { seen = N + bytes.at[N - 1]; }
        template __global__ void take(Bytes<1>);
        template __global__ void take(Bytes<10>);
        template __global__ void take(Bytes<4001>);
        extern "C" __global__ void none() { seen = -1; }""",
        no_extern_c=True,
    )
    capture = Mock(wraps=ab._core.function_launched)
    monkeypatch.setattr(ab._core, "function_launched", capture)
    for size in (0, 1, 10, 4001):
        capture.reset_mock()
        kernel = ab.kernel(module, f"_Z4takeILi{size}EEv5BytesIXT_EE" if size else "none")
        assert capture.call_count <= 2
        seen = kernel.symbol("seen", np.int32)
        kernel[1, 1](*[b"\7" * size] if size else [], writes=seen)
        assert seen.numpy().item() == (size + 7 if size else -1)


@pytest.fixture
def compiled(core):
    device = core.Device()
    device.set_current()
    return lambda kind: core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}")).compile(
        kind, name_expressions=["scale", "add"]
    )


def test_a_cuda_core_kernel_is_typed_by_its_symbol_and_batched_from_ptx(compiled, ran):
    data = ab.array(ones())
    ab.kernel(compiled("cubin").get_kernel("scale"))[1, 4](data, -1, 2, 3)
    add, outs = ab.kernel(compiled("ptx"), "add"), [ab.array(ones()) for _ in range(4)]
    ab.wait()
    with ab.concurrent():
        for out in outs:
            add[1, 4](out, data)
    assert outs[3].numpy().tolist() == [-1, -1, -1, 2]
    assert ran().batched_launches == 4


def test_cuda_core_takes_the_stream_of_a_callback_and_gives_its_buffers(core, compiled):
    data, add = ab.array(ones()), compiled("cubin").get_kernel("add")
    ab.task(
        lambda stream: core.launch(stream, core.LaunchConfig(grid=1, block=4), add, data.ptr, data.ptr), writes=data
    )
    device = core.Device()
    buffer = device.allocate(16, stream=device.default_stream)
    ab.copy(buffer, data.view(ab.asarray(buffer).dtype))
    assert ab.asarray(buffer).view(np.float32).numpy().tolist() == [2] * 4
