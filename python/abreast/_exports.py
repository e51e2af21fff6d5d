"""Our arrays in other libraries, through DLPack."""

import sys
from typing import Any

from . import _arrays, _core
from ._core import Array
from ._errors import StateError

_HOST = (1, 0)


def _copy_of(original: Array) -> Array:
    if _core.recording_plan() is not None:
        raise StateError("A copy would only be recorded, and so not be there yet. Make it outside the plan.")
    array = _core.Started(original.device).allocate(original.shape, original.dtype, original.is_pinned)
    _core.copy(array, original)
    return array


def to_dlpack(array: Array, stream: Any, max_version: object, device: Any, copy: bool | None) -> object:
    if device is not None and tuple(device) == _HOST != array.__dlpack_device__() and copy is not False:
        return _arrays.to_numpy(array).copy().__dlpack__(max_version=max_version)  # type: ignore[arg-type]
    # JAX takes its arrays never to change, and reads them whenever its own work gets that far.
    caller = sys._getframe().f_back
    is_for_jax = caller is not None and caller.f_globals.get("__name__", "").startswith("jax.")
    if copy or (is_for_jax and copy is None and not _core.is_inside_a_task()):
        array = _copy_of(array)
    # No stream means the legacy one, but TensorFlow takes only a bare capsule, and then uses a stream of its own.
    ignores_streams = stream is None and ("tensorflow" in sys.modules or "jax" in sys.modules)
    consumer = None if stream is None or int(stream) < 0 else int(stream)
    tensor = _core.dlpack_tensor(array, consumer, ignores_streams)
    return tensor.__dlpack__(max_version=max_version, dl_device=device)


def to_jax(array: Array) -> object:
    """JAX would otherwise use the array interface, and neither wait for the array nor keep it."""
    jax = sys.modules["jax"]
    if array.__dlpack_device__()[0] != 2 or not array.size or jax.default_backend() == "cpu":
        return jax.numpy.asarray(_arrays.to_numpy(array).copy())
    return jax.numpy.from_dlpack(array)
