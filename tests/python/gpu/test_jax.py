"""JAX's arrays, which are computed late on a stream that they do not name, and must never change."""

import gc

import numpy as np
import pytest

import abreast as ab

SLOW = """__global__ void slow_set(float* to, float value) {
  for (int i = 0; i < 30; ++i) __nanosleep(1000000);
  to[threadIdx.x] = value;
}"""


@pytest.fixture(scope="module")
def late(jax):
    """Gives `values + added`, tens of milliseconds after it has returned."""
    eye = jax.numpy.eye(4096)
    slow = jax.jit(lambda m, v, k: jax.lax.fori_loop(0, 100, lambda _, x: x @ m, m)[0, 0] * v + k)
    return lambda values, added=0.0: slow(eye, values, added)


def launched(k, array):
    out = ab.zeros(4, np.float32)
    k.add_from[1, 4](out, array)
    return out


def planned(k, array):
    with ab.record() as plan:
        out = launched(k, array)
    plan.run()
    return out


@pytest.mark.parametrize("take", [launched, planned, lambda k, x: ab.array(x), lambda k, x: ab.asarray(x)])
def test_an_unfinished_array_is_waited_for(k, jax, late, take):
    for value in (1.0, 2.0, 3.0):
        array = late(jax.numpy.full(4, value))
        assert value == 1 or not array.is_ready()
        assert take(k, array).numpy().tolist() == [value] * 4


def test_a_covariance_waits_too(jax, late):
    rows = np.random.default_rng(0).normal(size=(3, 50)).astype(np.float32)
    for scale in (1, 2, 3):
        np.testing.assert_allclose(ab.cov(late(jax.numpy.asarray(scale * rows))).numpy(), np.cov(scale * rows), 1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool", "float8_e4m3fn", "complex64"])
@pytest.mark.parametrize("platform", ["gpu", "cpu"])
def test_it_is_never_written(jax, dtype, platform):
    array = jax.device_put(jax.numpy.ones(4, dtype), jax.devices(platform)[0])
    touch = ab.kernel("__global__ void touch(void* d) { *(char*)d = 0; }")[1, 1]
    writes = [touch, lambda x: ab.copy(x, ab.array(x))]
    if platform == "gpu":
        writes += [ab.zero, lambda x: touch(ab.asarray(x)), lambda x: touch(ab.param(x))]
    for write in writes:
        with pytest.raises(ab.ArgumentError, match="read-only"):
            write(array)
    assert ab.array(array).numpy().tobytes() == np.asarray(jax.numpy.ones(4, dtype)).tobytes()


@pytest.mark.parametrize("way", ["asarray", "array", "from_dlpack"])
def test_ours_is_ready_when_it_is_taken_and_then_stays_as_it_was(jax, late, way):
    slow_set = ab.kernel(SLOW)[1, 4]
    for value in (1.0, 2.0, 3.0):
        ours = ab.zeros(4, np.float32)
        with ab.concurrent():
            slow_set(ours, value)
            theirs = getattr(jax.numpy, way)(ours)
        result = late(theirs)
        ab.zero(ours).wait()
        del ours
        gc.collect()
        assert np.asarray(result).tolist() == np.asarray(theirs).tolist() == [value] * 4


def test_in_a_task_it_follows_the_inputs_and_what_is_returned_is_waited_for(k, jax, late):
    slow_set, ours = ab.kernel(SLOW)[1, 4], ab.zeros(4, np.float32)
    for value in (1.0, 2.0, 3.0):
        with ab.concurrent():
            slow_set(ours, value)
            task = ab.task(lambda stream: late(jax.numpy.from_dlpack(ours), 10.0), reads=ours)
            ab.zero(ours)
        assert np.asarray(task.result()).tolist() == [value + 10] * 4


def test_what_has_no_memory_is_refused_by_name(k, jax):
    out = ab.zeros(4, np.float32)
    with pytest.raises(ab.ArgumentError, match="JAX tracer"):
        jax.jit(lambda x: k.add_from[1, 4](out, x))(jax.numpy.ones(4))
    with pytest.raises(ab.ArgumentError, match="key_data"):
        k.add_from[1, 4](out, jax.random.key(0))
