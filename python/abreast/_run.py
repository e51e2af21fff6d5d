"""What `abreast run` does in each Python of a program. It and the modules named _run_* work without the package."""

import os
import sys

from ._imports import after_import
from ._run_notes import note


def _after_import(module: str, library: str, own_module: str, function: str) -> None:
    def act(imported: object) -> None:
        name = f"{__package__}.{own_module}"
        try:
            __import__(name)
        except ImportError:
            note(library, "kept its own launches, since abreast was installed for another version of Python")
        else:
            getattr(sys.modules[name], function)(imported)

    after_import(module, act)


_after_import("numba.cuda.dispatcher", "Numba", "_run_numba", "add_shortcut")
_after_import("pycuda.driver", "PyCUDA", "_run_pycuda", "add_shortcut")
_after_import("pycuda.compiler", "PyCUDA", "_run_pycuda", "offer_ptx")

if functions := os.environ.get("ABREAST_RUN_REPLAY"):
    from ._run_replay import apply_when_defined

    apply_when_defined(functions.split(","))
