"""Older libraries, played by stand-ins that have only the names which those releases have."""

import contextlib
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import abreast as ab
from abreast import _streams, _versions


def instance_from(module):
    base = type("Theirs", (), {"__module__": module})
    return type("Subclass", (base,), {})()


@pytest.mark.parametrize(
    ("module", "home", "version", "message"),
    [
        ("torch", "torch", "2.0.1+cu118", r'PyTorch 2.0.1\+cu118 is too old.*install "torch>=2.1"'),
        ("cupy", "cupy._core.raw", "11.6.0", "CuPy 11.6.0 is too old.*needs 12.0"),
        ("numba", "numba.cuda.dispatcher", "0.56.4", "Numba 0.56.4 is too old"),
        ("numba_cuda", "numba.cuda.dispatcher", "0.0.9", "numba-cuda 0.0.9 is too old"),
        ("numba_cuda_mlir", "numba_cuda_mlir.descriptor", "0.6.0", "numba-cuda-mlir 0.6.0 is too old"),
        ("pycuda", "pycuda._driver", "2019.1.2", "PyCUDA 2019.1.2 is too old"),
        ("cuda.core", "cuda.core.experimental._module", "0.3.2", 'cuda.core 0.3.2 is too old.*"cuda-core>=0.6"'),
    ],
)
@pytest.mark.parametrize("use", ["argument", "kernel", "stream", "array"])
def test_an_older_librarys_object_is_refused_by_name(monkeypatch, k, module, home, version, message, use):
    add, theirs = k.add, instance_from(home)
    monkeypatch.setitem(
        sys.modules, module, SimpleNamespace(**{"VERSION_TEXT" if module == "pycuda" else "__version__": version})
    )
    uses = {
        "argument": lambda x: add[1, 1](x, 1),
        "kernel": ab.kernel,
        "stream": lambda x: add[1, 1, x],
        "array": ab.array,
    }
    with pytest.raises(ab.ArgumentError, match=message):
        uses[use](theirs)


@pytest.mark.parametrize("version", ["2.1", "2.1.0a0+git1234", "2.10.0", "10.0.dev3", "unknown"])
def test_others_pass(monkeypatch, version):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(__version__=version))
    with pytest.raises(ab.ArgumentError, match="A kernel cannot be made from"):
        ab.kernel(instance_from("torch"))


def test_importing_an_older_library_is_no_error(monkeypatch, k):
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(__version__="0.50.0"))
    values = np.zeros(1, np.float32)
    k.add[1, 1](values, 1)
    assert values[0] == 1


def test_cupy_12_is_asked_for_the_stream_of_the_right_device(monkeypatch):
    devices = [0]

    @contextlib.contextmanager
    def device(ordinal):
        devices.append(ordinal)
        yield
        devices.pop()

    cuda = SimpleNamespace(Device=device, get_current_stream=lambda: SimpleNamespace(ptr=100 + devices[-1]))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(__version__="12.0.0", cuda=cuda))
    monkeypatch.setitem(sys.modules, "cupy.cuda", cuda)
    assert (dict(_streams.stream_readers())["CuPy"](1).ptr, devices) == (101, [0])


def pretend_torch(monkeypatch, version, **functions):
    private = SimpleNamespace(
        _cuda_beginAllocateCurrentStreamToPool=lambda device, pool: None,
        _cuda_releasePool=lambda device, pool: None,
        **functions,
    )
    cuda = SimpleNamespace(is_initialized=lambda: True, graph_pool_handle=lambda: (0, 7))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(__version__=version, _C=private, cuda=cuda))
    monkeypatch.delitem(sys.modules, "cupy", raising=False)


@pytest.mark.parametrize(
    ("version", "name", "arguments"),
    [
        ("2.1.0", "_cuda_endAllocateCurrentStreamToPool", (1,)),
        ("2.2.2", "_cuda_endAllocateCurrentStreamToPool", (1,)),
        ("2.3.0", "_cuda_endAllocateCurrentStreamToPool", (1, (0, 7))),
        ("2.7.1", "_cuda_endAllocateCurrentStreamToPool", (1, (0, 7))),
        ("2.8.0", "_cuda_endAllocateToPool", (1, (0, 7))),
    ],
)
def test_a_capture_leaves_pytorchs_pool_as_that_release_spells_it(monkeypatch, version, name, arguments):
    calls = []
    pretend_torch(monkeypatch, version, **{name: lambda *given: calls.append(given)})
    with _streams.PrivatePools().in_use(1):
        assert calls == []
    assert calls == [arguments]


def test_tasks_follow_the_stream_of_a_pytorch_that_is_too_old(monkeypatch):
    pretend_torch(monkeypatch, "1.11.0")
    sys.modules["torch"].cuda.current_stream = lambda device: SimpleNamespace(cuda_stream=100 + device)
    monkeypatch.setitem(sys.modules, "torch.cuda", sys.modules["torch"].cuda)
    assert dict(_streams.stream_readers())["PyTorch"](1) == 101


def test_a_capture_refuses_a_pytorch_that_has_no_such_pools(monkeypatch):
    pretend_torch(monkeypatch, "2.0.1")
    with pytest.raises(ab.ArgumentError, match="PyTorch 2.0.1 is too old"), _streams.PrivatePools().in_use(0):
        pass


def test_the_manual_states_the_oldest_versions():
    manual = (Path(__file__).parents[2] / "docs" / "libraries.md").read_text()
    stated = dict(re.findall(r"^\| ([\w.-]+)[^|]* \| ([\d.]+) \|", manual, re.MULTILINE))
    assert stated == {library.name: library.oldest for library in _versions.LIBRARIES.values()}
