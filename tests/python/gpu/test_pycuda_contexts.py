"""The context that PyCUDA makes for itself. Each test is a process, since a runtime keeps its context."""

import pytest

pytestmark = pytest.mark.usefixtures("pycuda")

SLOW = '''
SLOW = """__global__ void bump(int* d) {
  int v = *(volatile int*)d;
  for (int i = 0; i < 20; ++i) __nanosleep(1000000);
  *d = v + 1;
}"""
'''
OPENINGS = {
    "autoinit": "import pycuda.autoinit; context = pycuda.autoinit.context",
    "by hand": """
import atexit, pycuda.driver
pycuda.driver.init()
context = pycuda.driver.Device(0).make_context()
atexit.register(lambda: (context.pop(), context.detach()))""",
}


@pytest.mark.parametrize("opening", OPENINGS.values(), ids=OPENINGS)
def test_its_arrays_and_kernels_work_and_the_exit_is_clean(run_script, opening):
    result = run_script(
        opening
        + SLOW
        + """
from concurrent.futures import ThreadPoolExecutor
from pycuda import compiler, gpuarray
theirs, data = compiler.SourceModule(SLOW).get_function("bump"), gpuarray.zeros(1, np.int32)
bump = ThreadPoolExecutor(1).submit(ab.kernel, SLOW).result() if hasattr(pycuda, "autoinit") else ab.kernel(SLOW)
adopted = ThreadPoolExecutor(1).submit(ab.kernel, theirs).result()
theirs(data, block=(1, 1, 1))
adopted[1, 1](data)
with ab.record() as plan:
    bump[1, 1](data)
plan.run()
with ab.concurrent():
    bump[1, 1](data)
    print(ab.task(lambda stream: data.get(), reads=data).result()[0])
many = [gpuarray.zeros(1, np.int32) for _ in range(40)]
with ab.concurrent():
    for each in many:
        ab.kernel("__global__ void set(int* d) { *d = 7; }")[1, 1](each)
print(many[-1].get()[0], ab.counters().batched_launches)
wide = np.random.default_rng(0).normal(size=(1500, 2000))
print(np.allclose(ab.cov(gpuarray.to_gpu(wide)).numpy(), np.cov(wide)))
ours = ab.zeros(1, np.int32)
bump[1, 1](ours)
bump[1, 1](data)
ab.host_task(lambda: print(ours.numpy()[0]), reads=ours)
"""
    )
    assert (result.stdout.split(), result.stderr, result.returncode) == (["4", "7", "40", "True", "1"], "", 0)


def test_the_context_outlives_pycudas_teardown(run_script):
    result = run_script(
        "import atexit\natexit.register(lambda: print(bump[1, 1](ours).wait(), ours.numpy()[0]))\n"
        + "import pycuda.autoinit"
        + SLOW
        + "bump, ours = ab.kernel(SLOW), ab.zeros(1, np.int32)\nbump[1, 1](ours)"
    )
    assert (result.stdout, result.stderr, result.returncode) == ("None 2\n", "", 0)


def test_it_cannot_reserve_sms_and_says_so(run_script):
    result = run_script("import pycuda.autoinit\nwith ab.reserve(8) as got: print(got.sms)")
    assert result.stdout == "0\n", result.stderr
    assert "a private context cannot split its SMs" in result.stderr


def test_arrays_of_the_primary_context_are_ordered_too(run_script, torch):
    result = run_script(
        SLOW
        + """
import torch, pycuda.driver
tensor = torch.zeros(1, dtype=torch.int32, device="cuda")
streams = [torch.cuda.current_stream(), torch.cuda.Stream()]
torch.cuda._sleep(1), tensor.add_(0), torch.cuda.synchronize()
context = pycuda.driver.Device(0).make_context()
bump = ab.kernel(SLOW)
context.pop()
for stream in streams:
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        tensor.mul_(10)
        bump[1, 1](tensor)
        print(tensor.item())
with ab.reserve(8) as got:
    print(got.sms)
"""
    )
    assert result.stdout.split() == ["1", "11", "0"], result.stderr


def test_a_context_made_after_the_runtime_gets_the_fix(run_script):
    result = run_script(
        SLOW
        + """
bump = ab.kernel(SLOW)
import pycuda.autoinit
from pycuda import compiler, gpuarray
module = compiler.SourceModule(SLOW)
for call in (lambda: ab.kernel(module, "bump"), lambda: bump[1, 1](gpuarray.zeros(1, np.int32))):
    try:
        call()
    except ab.ArgumentError as error:
        print(error)
ours = np.ones(1, np.int32)
bump[1, 1](ours)
print(ours)
"""
    )
    assert result.stdout.count("import pycuda.autoinit before the first call to abreast") == 2, result.stderr
    assert (result.stdout[-4:], result.returncode) == ("[2]\n", 0), result.stderr
