"""numba-cuda-mlir's kernels. It passes an array as an MLIR memref, and a complex number as one struct."""

import importlib
import inspect
import re
from typing import Any

import numpy as np

from ._numba import NeedsOwnLaunch, NumbaKernel

# Copies of NumPy's arrays, and the text of prints.
_CONSTANTS = re.compile(r"\b(constant_array|printfFormat|__numba_cuda_mlir_str)_\d+\b")


def _part(name: str) -> Any:
    return importlib.import_module(f"numba_cuda_mlir.{name}")


class MlirKernel(NumbaKernel):
    package = "numba_cuda_mlir"
    takes_memrefs = True

    @property
    def types(self) -> Any:
        return _part("numba_cuda.types")

    def _element(self, dtype: np.dtype[Any]) -> Any:
        return _part("numba_cuda.np.numpy_support").from_dtype(dtype)

    def _array(self, dtype: np.dtype[Any], dimensions: int, order: str) -> Any:
        # The bindings have checked the address and the strides, and give the strides in elements.
        storage = _part("array_storage")
        aligned = storage.array_is_aligned(dtype, 0, None)
        kind = self.types.Array(self._element(dtype), dimensions, order, aligned=aligned)
        if not aligned or storage.ArrayStorageLayout(kind).unit_bytes != dtype.itemsize:
            raise NeedsOwnLaunch("takes an array of packed records or of strings")
        return kind

    def _parameters(self, kind: Any) -> list[str]:
        if isinstance(kind, self.types.Array):
            return ["int64"] * (3 + 2 * kind.ndim) if kind.aligned else ["void"]
        return [str(kind)] if isinstance(kind, self.types.Complex) else super()._parameters(kind)

    def _compile(self, given: tuple[Any, ...]) -> Any:
        dispatcher = self.dispatcher
        if dispatcher.extensions or _part("_whole_function_planners")._planner_registry.has_planners:
            raise NeedsOwnLaunch("uses an extension of Numba's launch")
        parameters = list(inspect.signature(dispatcher.py_func).parameters.values())
        if any(each.kind is each.VAR_POSITIONAL for each in parameters):
            raise NeedsOwnLaunch("takes any number of arguments")
        self._check_count(given)
        if not dispatcher._can_compile:
            # Its own launch converts more, such as an integer to a pointer.
            if self._best_of(dispatcher.overloads.values(), given) is None and dispatcher._resolve_overload(given)[1]:
                raise NeedsOwnLaunch("has Numba convert an argument")
            return self._choose(dispatcher.overloads.values(), given)
        try:
            return self._choose([dispatcher.compile(tuple(map(_annotated, parameters, given)))], given)
        except _part("numba_cuda.core.errors").ForceLiteralArg:
            raise NeedsOwnLaunch("is compiled for each value of an argument") from None

    def _global_arrays(self, compiled: Any) -> dict[int, object]:
        # A kernel from its disk cache has no list of them.
        return super()._global_arrays(compiled) if hasattr(compiled, "library") else self._named_arrays

    def _obstacle(self, compiled: Any) -> str | None:
        options, facts = self.dispatcher.targetoptions, compiled.metadata
        if options.get("debug"):
            return "was compiled with debug=True"
        if options.get("link") or facts.get("linked_external_link_items") or compiled.cooperative:
            return "is linked with other code"
        if facts.get("needs_nrt") or facts.get("setup_callbacks"):
            return "needs Numba to set its module up"
        if facts.get("has_runtime_sized_shared_memory"):
            return "has a shared array whose size is not a constant"
        if options.get("ptxas_options") or options.get("opt_level", 3) != 3:
            return "has its own options for the assembler"
        return None

    def _ptx(self, compiled: Any) -> tuple[str, str]:
        # Under numba-cuda's prefix these are known never to change, and so do not prevent a batch.
        return _CONSTANTS.sub(r"_cudapy_cmem_\g<0>", compiled.ptx), compiled.metadata["func_name"]


def _annotated(parameter: inspect.Parameter, given: Any) -> Any:
    """Its launch heeds the annotations of some of the parameters, and its `compile` does not."""
    if parameter.annotation is parameter.empty:
        return given
    if isinstance(parameter.annotation, _part("numba_cuda.types").Type):
        return parameter.annotation
    try:
        return _part("lowering_utilities.type_conversions").to_numba_type(parameter.annotation)
    except (TypeError, NotImplementedError):
        return given
