"""The search for a size of arguments that the driver takes, against a stand-in for PyCUDA."""

from types import SimpleNamespace

import pytest

from abreast import _core, _pycuda


class Error(Exception):
    pass


class LaunchError(Error):
    pass


DRIVER = SimpleNamespace(Error=Error, LaunchError=LaunchError, Stream=lambda flags: SimpleNamespace(handle=1))


class Function:
    def __init__(self, size):
        self.size = size
        self.launches = 0

    def _launch_kernel(self, grid, block, arguments, shared_bytes, stream):
        self.launches += 1
        if len(arguments) != self.size:
            raise LaunchError if len(arguments) > self.size else Error


@pytest.fixture(autouse=True)
def capture(monkeypatch):
    monkeypatch.setattr(_core, "function_launched", lambda stream, launch: 77 if launch() else 0)


def test_any_size_is_found_in_few_launches():
    for size in [*range(4097), *range(32764, 4096, -101)]:
        function = Function(size)
        assert _pycuda._captured_handle(DRIVER, function) == 77
        assert function.launches <= 28


@pytest.mark.parametrize("size", [-1, 1 << 20])
def test_a_kernel_that_never_launches_is_soon_given_up(size):
    function = Function(size)
    assert _pycuda._captured_handle(DRIVER, function) == 0
    assert function.launches <= 28
