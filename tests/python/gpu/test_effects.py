"""These also run on the fake driver."""

# The warnings are about whole blocks.
# ruff: noqa: PT031

import numpy as np
import pytest

import abreast as ab

SOURCE = """
__device__ float gain = 2;
extern "C" __global__ void add_to(float* to, float amount) { to[threadIdx.x] += amount; }
extern "C" __global__ void add_from(float* to, float* from) { to[threadIdx.x] += gain * from[threadIdx.x]; }"""


def test_effects_are_shown(gpu):
    effects = ab.kernel(SOURCE, "add_from").effects
    assert (effects.arguments, effects.variables) == (["written", "read"], {"gain": "read"})
    assert repr(ab.kernel(SOURCE, "add_to").effects) == (
        'Effects(arguments=["written", "value"], variables={}, elsewhere="unused", is_partial=False)'
    )
    assert ab.Runtime("cpu").kernel(SOURCE, "add_to").effects is None


def test_a_false_mark_gets_a_warning_and_the_right_result(gpu):
    add, total = ab.kernel(SOURCE, "add_to", reads=[0]), ab.zeros(1, np.float32)
    with pytest.warns(RuntimeWarning, match="add_to: argument 1 is marked as only read"), ab.concurrent():
        for _ in range(16):
            add[1, 1](total, 1)
    assert total.numpy()[0] == 16
