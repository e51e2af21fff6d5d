"""Random programs over overlapping slices give what NumPy gives, one statement at a time."""

import contextlib
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import abreast as ab

ARRAYS, SIZE = 3, 12
KINDS = ["launch", "launch_foreign", "copy", "zero", "upload", "host_task", "callback"]


@st.composite
def operations(draw):
    size = draw(st.integers(1, SIZE))
    out = draw(st.integers(0, ARRAYS - 1))
    source = (out + draw(st.integers(1, ARRAYS - 1))) % ARRAYS
    out_at, source_at = draw(st.integers(0, SIZE - size)), draw(st.integers(0, SIZE - size))
    return (
        draw(st.sampled_from(KINDS)),
        (out, slice(out_at, out_at + size)),
        (source, slice(source_at, source_at + size)),
        draw(st.integers(0, 2**32 - 1)),
    )


def mixed(out, source, salt):
    return np.uint32(31) * out + np.uint32(salt) + source


def apply(model, operation, salt):
    kind, out, source, fixed = operation
    if kind == "copy":
        model[out] = model[source]
    elif kind in ("zero", "upload"):
        model[out] = 0 if kind == "zero" else fixed
    elif kind != "callback":
        model[out] = mixed(model[out], model[source], salt)


class Theirs:
    def __init__(self, array):
        self.memory = array
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": array.shape,
            "typestr": "<u4",
            "data": (array.ptr, False),
        }


def submit(mix, memory, operation, salt):
    kind, out_index, source_index, fixed = operation
    out, source = memory[out_index], memory[source_index]
    if kind.startswith("launch"):
        wrap = Theirs if kind == "launch_foreign" else lambda array: array
        mix[1 + fixed % 3, 4](wrap(out), out.size, wrap(source), source.size, salt)
    elif kind == "copy":
        ab.copy(out, source)
    elif kind == "zero":
        ab.zero(out)
    elif kind == "upload":
        out[...] = fixed
    elif kind == "callback":
        ab.task(lambda stream: out, reads=[source], writes=[out])
    else:
        ab.host_task(
            lambda: ab.copy(out, mixed(out.numpy(), source.numpy(), salt.value)), reads=[source, salt], writes=[out]
        )


@contextlib.contextmanager
def reserved_scope():
    with warnings.catch_warnings(), ab.concurrent():
        warnings.simplefilter("ignore")  # on the CPU device
        with ab.reserve(2):
            yield


STYLES = {
    "plain": contextlib.nullcontext,
    "scope": ab.concurrent,
    "reserved": reserved_scope,
    "plan": ab.record,
    "tuned": lambda: ab.record(tune=True),
}
blocks = st.tuples(st.sampled_from(list(STYLES)), st.booleans(), st.lists(operations(), min_size=1, max_size=12))


@pytest.mark.filterwarnings("ignore:An urgent task uses")
def test_they_match_numpy(k, ran):
    mix = k.mix

    def run(memory, model, style, program):
        salt = ab.param(0)
        with STYLES[style]() as plan:
            for operation in program:
                if plan is None:
                    salt.value = operation[-1]
                    apply(model, operation, salt.value)
                is_urgent = operation[-1] % 5 == 1 and style != "plain"
                with ab.urgent() if is_urgent else contextlib.nullcontext():
                    submit(mix, memory, operation, salt)
        for salt.value in range(3 if plan else 0):
            plan.run()
            for operation in program:
                apply(model, operation, salt.value)

    @settings(max_examples=150, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(blocks, min_size=1, max_size=6))
    def check(programs):
        model = np.arange(ARRAYS * SIZE, dtype=np.uint32).reshape(ARRAYS, SIZE)
        memory = ab.array(model)
        for style, elsewhere, program in programs:
            if elsewhere:
                pool.submit(run, memory, model, style, program).result()
            else:
                run(memory, model, style, program)
        np.testing.assert_array_equal(memory.numpy(), model)

    with ThreadPoolExecutor(2) as pool:
        check()
    counted = ran()
    assert counted.replays > 50
    assert counted.launches > 200
