"""What libraries keep outside Python, and choose their work by. It is part of a replayed call's key."""

import functools
import sys
import threading
from collections.abc import Callable, Hashable
from typing import Any

from . import _streams, _versions
from ._errors import StateError

Reader = Callable[[], Hashable]

_TORCH_FLAGS = [
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "is_anomaly_enabled",
    "is_autocast_enabled",
    "get_default_dtype",
    "_get_cudnn_enabled",
    "_get_cudnn_benchmark",
    "_get_cudnn_deterministic",
    "_get_deterministic_algorithms",
    "_len_torch_function_stack",
    "_len_torch_dispatch_stack",
    *(f"_get_{way}_sdp_enabled" for way in ("flash", "mem_efficient", "math", "cudnn")),
]


def started_torch() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch is not None and hasattr(torch, "cuda") and torch.cuda.is_initialized() else None


def started_cupy() -> Any:
    return sys.modules["cupy"] if _streams.cupy_has_streams() else None


@functools.lru_cache(maxsize=1)
def readers(modules: int) -> list[Reader]:
    """They are found again when the number of modules has changed."""
    found: list[Reader] = [threading.get_ident]
    if cupy := started_cupy():
        current = cupy.cuda.get_current_stream
        found.append(lambda: current().ptr)
    if hasattr(sys.modules.get("torch"), "cuda"):
        found += _torch_readers(sys.modules["torch"])
    return found


def _torch_readers(torch: Any) -> list[Reader]:
    core, is_started = torch._C, torch.cuda.is_initialized
    found: list[Reader] = [getattr(core, name) for name in _TORCH_FLAGS if hasattr(core, name)]
    # From 2.9 on, the older flags raise where the newer ones have been set.
    if hasattr(core, "_get_fp32_precision_getter"):
        found += [
            functools.partial(core._get_fp32_precision_getter, "cuda", work) for work in ("matmul", "conv", "rnn")
        ]
    else:
        found += core._get_cublas_allow_tf32, core._get_cudnn_allow_tf32
    return [*found, lambda: is_started() and core._cuda_getCurrentRawStream(core._cuda_getDevice())]


def is_capturing() -> bool:
    torch, cupy = started_torch(), started_cupy()
    return bool(
        (torch and torch.cuda.is_current_stream_capturing()) or (cupy and cupy.cuda.get_current_stream().is_capturing())
    )


def check_torch() -> None:
    """Raises StateError, with a text that completes "it ..."."""
    if (torch := started_torch()) is None:
        return
    if _versions.is_older("torch", "2.4") or torch.cuda.get_allocator_backend() != "native":
        raise StateError("needs PyTorch 2.4 or later, with its own allocator. Upgrade, or leave out cudaMallocAsync")
    if torch.is_autocast_enabled():
        raise StateError("is called under autocast, whose cast weights end with that block. Put autocast inside it")
