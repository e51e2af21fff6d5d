"""Whose code is whose, what it names, and which of it must not be skipped."""

import dis
import functools
import importlib.util
import re
import sys
import sysconfig
import types
from typing import Any

# Their own variables are not guarded, and nor are those of Python's library.
_GPU_LIBRARIES = re.compile(
    r"(abreast|cuda|cupy|cupy_backends|cupyx|llvmlite|numba|numba_cuda|numba_cuda_mlir|numpy|pycuda|pytools|scipy|torch"
    r"|triton)(\.|$)"
)
_RANDOM = re.compile(r"(_?random|secrets|uuid|(numpy|cupy|pycuda)\.(random|curandom))(\.|$)")
_SEEDS_TORCH = re.compile(r"torch\..* (manual_seed(_all)?|seed|set_rng_state)$")
_READS_FILES = re.compile(
    r"(genericpath|glob|shutil|socket|subprocess|pickle) "
    r"|pathlib\S* (read_|open|exists|is_(file|dir)|stat|r?glob|iterdir)"
    r"|(numpy|torch)\S* (load|loadtxt|genfromtxt)$"
)

DRAWS_ON_THE_HOST = (
    "draws random numbers from a generator on the host, and a replay would repeat them. Draw them outside the "
    "function and pass them in, or use PyTorch's default generator on the GPU"
)
READS_OUTSIDE = "reads the clock or a file, or asks the system, and a replay would not. Do that outside the function"


def is_gpu_library(module: object) -> bool:
    return isinstance(module, str) and _GPU_LIBRARIES.match(module) is not None


@functools.cache
def _is_standard(top: str) -> bool:
    """The program's own wave.py is not."""
    file = getattr(sys.modules.get(top), "__file__", None)
    homes = sysconfig.get_path("stdlib"), sysconfig.get_config_var("DESTSHARED") or sys.base_prefix
    return top in sys.stdlib_module_names and top != "__main__" and (file is None or file.startswith(homes))


def is_standard(module: object) -> bool:
    return isinstance(module, str) and _is_standard(module.partition(".")[0])


def is_library(module: object) -> bool:
    return is_gpu_library(module) or is_standard(module)


def is_random(module: object) -> bool:
    return is_library(module) and _RANDOM.match(str(module)) is not None


def why_not_skipped(module: object, function: str, *, is_called_by_the_program: bool) -> str:
    """For a library's function that has just been called. Empty if a replay may leave it out."""
    whole = f"{module} {function}"
    if is_random(module) or (function == "rvs" and str(module).startswith("scipy")):
        return DRAWS_ON_THE_HOST
    if _SEEDS_TORCH.match(whole):
        return "sets PyTorch's generators, as manual_seed and checkpointing do. Leave that out of the function"
    return READS_OUTSIDE if is_called_by_the_program and _READS_FILES.match(whole) else ""


def names_in(constant: object) -> set[str]:
    """Of a code object: all that it could use as a name."""
    if isinstance(constant, types.CodeType):
        return {*constant.co_names, *names_in(constant.co_consts)}
    if isinstance(constant, (tuple, frozenset)):
        return set().union(*map(names_in, constant))
    return {constant} if isinstance(constant, str) else set()


def operands(code: types.CodeType, *operations: str) -> list[str]:
    own = [each.argval for each in dis.get_instructions(code) if each.opname in operations]
    nested = (operands(each, *operations) for each in code.co_consts if isinstance(each, types.CodeType))
    return own + [name for names in nested for name in names]


def imports(code: types.CodeType, variables: dict[str, Any]) -> list[str]:
    """The modules that its import statements may mean, at any relative level."""
    package = variables.get("__package__") or ""
    levels = range(len(package.split(".")) + 1 if package else 1)
    names = ("." * level + name for name in operands(code, "IMPORT_NAME") for level in levels)
    return [found for name in names if (found := importlib.util.resolve_name(name, package)) in sys.modules]
