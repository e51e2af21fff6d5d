"""Writes the stubs of the built bindings to the file given."""

import sys
from pathlib import Path

from nanobind.stubgen import StubGen

from abreast import _core

generator = StubGen(_core)
generator.put(_core)
# Inside Array, `numpy` names a method.
imports = "\nimport numpy as np\nfrom numpy.typing import DTypeLike, NDArray\n\n__version__: str\n\nclass "
stubs = generator.get().replace("import np\n", "").replace("\nclass ", imports, 1).replace("PathLike", "PathLike[str]")
Path(sys.argv[1]).write_text("# Written by `make stubs`.\n" + stubs)
