"""Launches that are given arrays on the host."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _arrays, _core, _readers
from ._errors import ArgumentError
from ._given_streams import AsEmptyArray
from ._runtime import Runtime


@dataclass
class _Upload:
    values: npt.NDArray[Any]
    on_device: _core.Array
    written: bool


def _same_view(one: npt.NDArray[Any], other: npt.NDArray[Any]) -> bool:
    return one.__array_interface__ == other.__array_interface__


class _Uploads:
    def __init__(self, kernel: _core.Kernel) -> None:
        self.kernel = kernel
        self.all: list[_Upload] = []

    def replace(self, given: Any, index: int, only_read: bool = False) -> object:
        if isinstance(given, _core.ReadOnly):
            return _core.ReadOnly(self.replace(given.wrapped, index, only_read=True))
        if type(given) is tuple:
            return tuple(self.replace(item, index, only_read) for item in given)
        values = _readers.as_host_array(given)
        if values is None:
            return given

        place = f"{self.kernel.name}: argument {index + 1}"
        use = _core.use_of_argument(self.kernel, index)
        if use == "value":
            sizes = [size for _, size in _core.parameter_types(self.kernel)]
            if values.size != 1 and index < len(sizes) and values.nbytes != sizes[index]:
                raise ArgumentError(
                    f"{place} is an array of {values.size}, but the kernel takes no pointer there. Pass one value."
                )
            return values.reshape(())[()] if values.size == 1 else values.tobytes() or 0
        if _core.holds_tasks():
            raise ArgumentError(
                f"{place} is an array on the host, which would make each launch wait, so a scope or a plan cannot "
                "take it. Upload it once with ab.array(x), and read the result with .numpy()."
            )
        # PyCUDA's In is a private copy, which the kernel may change.
        private = _readers.is_a(type(given), "pycuda.driver", "In") and not hasattr(given, "post_call")
        if _readers.is_a(type(given), "pycuda.driver", "ArgumentHandler"):
            values = values.T if values.flags.f_contiguous else values
        if private:
            return Runtime(self.kernel.device).array(values)
        on_device = self.upload(place, values, written=use == "written" and not only_read)
        return _core.ReadOnly(on_device) if use == "read" else on_device

    def upload(self, place: str, values: npt.NDArray[Any], written: bool) -> _core.Array:
        if written and not values.flags.writeable:
            raise ArgumentError(f"{place} is read-only. Wrap it in ab.read if the kernel only reads it.")
        if values.flags.f_contiguous and not values.flags.c_contiguous and not _core.takes_strides(self.kernel):
            raise ArgumentError(
                f"{place} is in Fortran order, and a pointer does not say so. Pass x.T for its memory as it is, or "
                "np.ascontiguousarray(x)."
            )
        for earlier in self.all:
            if _same_view(earlier.values, values):
                earlier.written |= written
                return earlier.on_device
            if (written or earlier.written) and np.shares_memory(earlier.values, values):
                raise ArgumentError(
                    f"{place} overlaps another argument. Upload the whole with ab.array, and pass slices of it."
                )
        self.all.append(_Upload(values, Runtime(self.kernel.device).array(values), written))
        return self.all[-1].on_device


def launch(
    kernel: _core.Kernel,
    launcher: _core.Launcher,
    stream: AsEmptyArray | None,
    arguments: tuple[object, ...],
    keywords: dict[str, Any],
) -> _core.Task:
    if stream is not None and not _core.holds_tasks():
        # A download on that stream may still be filling an array.
        Runtime(kernel.device).host_task(lambda: None, reads=[stream], name="a launch's stream").wait()
    uploads = _Uploads(kernel)
    task = launcher(*(uploads.replace(argument, index) for index, argument in enumerate(arguments)), **keywords)
    for upload in uploads.all:
        if upload.written:
            _arrays.copy(upload.values, upload.on_device)
    return task
