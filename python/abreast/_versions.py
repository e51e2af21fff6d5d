"""The oldest version of each library that abreast works with.

An older one may be imported. It is refused when abreast is given one of its objects.
"""

import functools
import re
import sys
from typing import NamedTuple

from ._errors import ArgumentError


class Library(NamedTuple):
    name: str
    oldest: str
    package: str  # for pip


# By the module that has the version.
LIBRARIES = {
    "cuda.core": Library("cuda.core", "0.6", "cuda-core"),
    "cupy": Library("CuPy", "12.0", "cupy-cuda12x"),
    "numba": Library("Numba", "0.57", "numba"),
    "numba_cuda": Library("numba-cuda", "0.0.17", "numba-cuda"),
    "numba_cuda_mlir": Library("numba-cuda-mlir", "0.6.1", "numba-cuda-mlir"),
    "pycuda": Library("PyCUDA", "2022.2", "pycuda"),
    "torch": Library("PyTorch", "2.1", "torch"),
    "triton": Library("Triton", "3.6", "triton"),
}


def _numbers(version: str) -> list[int]:
    """Three of them. A build such as "2.1.0a0+git" counts as its release."""
    release = re.match(r"[\d.]*", version)
    return [*map(int, re.findall(r"\d+", release[0] if release else "")), 0, 0, 0][:3]


def _version_of(module: str) -> str:
    """Empty where it is not known."""
    if module == "numba_cuda" and "numba_cuda" in str(getattr(sys.modules.get("numba.cuda"), "__file__", "")):
        import numba_cuda  # type: ignore[import-not-found,unused-ignore] # it stands in for numba.cuda, unimported

        return str(numba_cuda.__version__)
    imported = sys.modules.get(module)
    return str(getattr(imported, "__version__", None) or getattr(imported, "VERSION_TEXT", ""))


def is_older(module: str, than: str) -> bool:
    found = _numbers(_version_of(module))
    return any(found) and found < _numbers(than)


def require(module: str) -> None:
    name, oldest, package = LIBRARIES[module]
    if is_older(module, oldest):
        raise ArgumentError(
            f"{name} {_version_of(module)} is too old for abreast, which needs {oldest} or later. Upgrade it with: "
            f'python3 -m pip install "{package}>={oldest}"'
        )


@functools.lru_cache(maxsize=256)
def require_library_of(kind: type) -> None:
    homes = [f"{each.__module__}." for each in kind.__mro__]
    for module in LIBRARIES:
        # Numba's other objects, such as its lists, are only read as Python's are.
        prefix = "numba.cuda." if module in ("numba", "numba_cuda") else f"{module}."
        if any(home.startswith(prefix) for home in homes):
            require(module)
