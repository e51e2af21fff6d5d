"""What a shortcut, in python/shortcut, asks of the library whose launches it takes over."""

import struct
from typing import NamedTuple

import numpy as np

SHAPE = struct.Struct("7IP")  # the grid, the block, the shared bytes and the stream
DESCRIBED = "a"  # the code for an argument that has Facts. A number's is that of the struct module

NUMPY_NUMBERS = [np.dtype(code).type for code in "bBhHiIlLqQfd"]

# By a context and the arguments' types: a kernel's handle and its codes, or how many calls have not taught them.
Launches = dict[bytes, tuple[int, bytes] | int]


class Facts(NamedTuple):
    """Of an array, a stream or a kernel. They are kept while it lives."""

    kind: int = 0  # arrays of one kind take the same build of a kernel
    data: bytes = b""  # an array's parameters, a stream's handle, or the SHAPE of a configured kernel
    guards: tuple[str, ...] = ()  # the attributes that they depend on
    launches: Launches | None = None  # of a kernel
    must_be_empty: list[object] | None = None
