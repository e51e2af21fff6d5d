"""A fix's words, pasted into a program of each library, keep its results and gain what the finding said."""

import json
import re
import subprocess
import sys
from typing import NamedTuple

import pytest

import abreast as ab

START = '''
import hashlib, json, time
import numpy as np
vars(np).setdefault("row_stack", np.vstack)
SIZE = 1 << 24
CHURN = """extern "C" __global__ void churn(float* x) {
  for (int turn = 0; turn < 1000000; ++turn) x[threadIdx.x] = fmaf(x[threadIdx.x], 0.999999f, 1);
}"""
def measure():
    arrays = [on_the_gpu(np.full(32, n, np.float32)) for n in range(4)]
    large = on_the_gpu(np.ones(SIZE, np.float32))
    host = on_the_host()
    host[:] = 2
    seconds = []
    for _ in range(12):
        wait()
        start = time.perf_counter()
        step(arrays, large, host)
        wait()
        seconds.append(time.perf_counter() - start)
    results = np.concatenate([*map(fetch, arrays), fetch(large)[-9:], np.asarray(host)[-9:]])
    print(json.dumps([hashlib.sha256(results).hexdigest(), np.median(seconds)]))
'''


class Library(NamedTuple):
    """Each pair is the code before and after. The fix's words fill the braces."""

    start: str
    same_stream: tuple[str, str]
    memory: tuple[str, str]
    upload: tuple[str, str]
    download: tuple[str, str]


LIBRARIES = {
    "torch": Library(
        """import torch
device, wait = "cuda", torch.cuda.synchronize
on_the_gpu, fetch = lambda x: torch.from_numpy(x).cuda(), lambda x: x.cpu().numpy()
def churn(x): torch.cuda._sleep(4_000_000), x.add_(1)""",
        ("churn(x)", "{0} churn(x)"),
        ("torch.empty(SIZE)", "torch.empty(SIZE, {0})"),
        ("x = host; large.copy_(x.to(device))", "x = host; large.copy_({1})"),
        ("host.copy_(x)", "{1}"),
    ),
    "cp": Library(
        """import cupy, cupyx
on_the_gpu, fetch, wait, stream = cupy.asarray, cupy.asnumpy, cupy.cuda.Device().synchronize, cupy.cuda.Stream()
churn = cupy.RawKernel(CHURN, "churn")""",
        ("churn((1,), (32,), (x,))", "{0} churn((1,), (32,), (x,))"),
        ("np.empty(SIZE, 'f4')", "{0}(SIZE, 'f4')"),
        ("x.set(host)", "{1}"),
        ("x.get(out=host)", "{1}"),
    ),
    "cuda": Library(
        """from numba import cuda
on_the_gpu, fetch, wait, stream = cuda.to_device, lambda x: x.copy_to_host(), cuda.synchronize, cuda.stream()
grid, block = 1, 32
@cuda.jit
def kernel(x):
    for _ in range(300_000):
        x[cuda.threadIdx.x] = x[cuda.threadIdx.x] * 0.999999 + 1
kernel[grid, block](on_the_gpu(np.ones(32, "f4")))""",
        ("kernel[grid, block](x)", "{0}(x)"),
        ("np.empty(SIZE, 'f4')", "{0}(SIZE, 'f4')"),
        ("x.copy_to_device(host)", "{1}"),
        ("x.copy_to_host(host)", "{1}"),
    ),
    "pycuda": Library(
        """import pycuda.autoinit, pycuda.compiler, pycuda.gpuarray
from pycuda.driver import *
on_the_gpu, fetch, wait, kept = pycuda.gpuarray.to_gpu, lambda x: x.get(), Context.synchronize, {}
churn = pycuda.compiler.SourceModule(CHURN).get_function("churn")""",
        (
            "churn(x, block=(32, 1, 1))",
            "stream = kept[id(x)] = kept.get(id(x)) or {1}; churn(x, block=(32, 1, 1), {0})",
        ),
        ("np.empty(SIZE, 'f4')", "{0}(SIZE, 'f4')"),
        ("memcpy_htod(x.gpudata, host)", "{1}(x.gpudata, host)"),
        ("memcpy_dtoh(host, x.gpudata)", "{1}(host, x.gpudata)"),
    ),
}


def measured(library, fault, is_fixed):
    if fault == "same_stream":
        arrays, memory = "arrays", library.memory[False]
    else:
        arrays, memory = "[large] * 4", library.memory[is_fixed]
    return f"""
def on_the_host():
    return {memory}
def step(arrays, large, host):
    for x in {arrays}:
        {getattr(library, fault)[is_fixed]}
measure()
"""


@pytest.mark.parametrize(
    ("fault", "cause"), [("same_stream", "same-stream"), ("upload", "pageable-copy"), ("download", "pageable-copy")]
)
@pytest.mark.parametrize("name", LIBRARIES)
def test_a_fix_works_as_it_is_worded(request, tmp_path, name, fault, cause):
    request.getfixturevalue(name)
    library, script, trace = LIBRARIES[name], tmp_path / "solver.py", tmp_path / "trace.json"
    script.write_text(START + library.start + measured(library, fault, is_fixed=False))
    profile = [sys.executable, "-m", "abreast", "profile", "-o", trace, sys.executable, script]
    subprocess.run(profile, capture_output=True, check=True)
    (finding,) = (each for each in ab.explain(trace).findings if each.cause == cause)

    fixed = measured(library, fault, is_fixed=True).format(*re.findall("`(.+?)`", finding.fix))
    script.write_text(script.read_text() + fixed)
    before, after = map(json.loads, subprocess.check_output([sys.executable, script]).splitlines())
    print(f"predicted {finding.speedup:.2f}x, and gained {before[1] / after[1]:.2f}x")
    assert after[0] == before[0]
    assert finding.speedup == pytest.approx(before[1] / after[1], rel=0.3)
