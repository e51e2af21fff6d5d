"""What a function can reach in Python, and guards that tell when any of it has changed."""

import abc
import collections
import ctypes
import functools
import gc
import inspect
import logging
import operator
import os
import re
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from . import _core, _readers, _replay_arrays, _replay_code
from ._replay_arrays import Bounds, Refusal
from ._replay_code import DRAWS_ON_THE_HOST, READS_OUTSIDE, is_gpu_library, is_library, is_random

MOST_GUARDS = 20_000

# Their objects keep a program's arrays and settings.
_OPEN_LIBRARIES = ("torch.nn", "torch.optim", "torch.amp", "torch.cuda.amp", "torch.distributions", "cupyx.scipy")
_UNCHANGING = (
    int, float, complex, str, bytes, range, type(None), type(...), np.number, np.bool_, np.dtype, frozenset,
    os.PathLike, re.Pattern, logging.Logger, types.CodeType, types.MemberDescriptorType, types.GetSetDescriptorType,
    types.MethodDescriptorType, types.WrapperDescriptorType, type(vars(inspect.ArgInfo)["args"]),
    type(threading.Lock()), type(threading.RLock()), type(vars(abc.ABC)["_abc_impl"]),
)  # fmt: skip
_CONTAINERS = (tuple, list, dict, set, collections.deque, slice, bytearray)
_C_DATA = (ctypes._SimpleCData, ctypes.Structure, ctypes.Union, ctypes.Array, np.void)
_CACHED = type(functools.cache(len))
_NAMELESS_ACCESS = frozenset({"getattr", "vars", "__dict__", "attrgetter", "asdict", "astuple"})
_TORCH_HOOKS = {"torch.nn.modules.module": "_global_", "torch.optim.optimizer": "_global_optimizer"}


class Unguarded:
    """A base for what replay itself keeps on the program's objects."""

    __slots__ = ()


class Snapshot:
    """Guards on all that the roots and the code that ran can reach. It keeps those objects alive.

    Of a module, a class or an object of the program's own, it takes only attributes that the code names. Code that did
    not run cannot matter while the guards hold, but for a backward pass's, which runs unseen on PyTorch's thread.
    """

    def __init__(self, roots: Iterable[tuple[str, object]], ran: Mapping[types.CodeType, dict[str, Any]]) -> None:
        self._roots, self._ran = list(roots), ran
        self._own_names: set[str] = set()
        self._names = set().union(*map(_replay_code.names_in, ran))
        # A function that is met late may name attributes of an object that was met early.
        count = -1
        while count != len(self._own_names):
            count = len(self._own_names)
            self._walk()

    def hold(self) -> bool:
        return self._guards.hold()

    def changes(self) -> list[str]:
        return [self._labels[number] for number in self._guards.broken()]

    def with_present_gradients(self) -> "Snapshot":
        """For one whose other guards hold."""
        return self if self.hold() else Snapshot(self._roots, self._ran)

    def covers(self, ran: Mapping[types.CodeType, dict[str, Any]]) -> bool:
        """Whether it would have seen all that a call which ran this code changed."""
        return all(code in self._ran or is_library(variables.get("__name__")) for code, variables in ran.items())

    def check_attributes_of(self, arguments: Iterable[object]) -> None:
        """An array among the arguments counts only for its memory."""
        for array in arguments:
            is_open = _replay_arrays.library_of(type(array)) == "torch" or not is_library(type(array).__module__)
            if is_open and (names := self._named(getattr(array, "__dict__", ()), self._own_names)):
                raise Refusal(f"may read `{names[0]}`, which was set on an array argument. Pass it as an argument")

    def gradients_are_gone(self) -> bool:
        """Whether the function can no longer reach them. Code that names them may have put them aside."""
        return "grad" not in self._own_names and all(
            old is None or self.leaves[label].grad is not old for label, old in self.gradients.items()
        )

    def watch_users(self, gradient: Any, label: str) -> None:
        """A replay writes over it, where the function would have made a new one."""
        storage = gradient.untyped_storage()
        self._kept.append(storage)
        self._reading(label, sys.modules["torch"]._C._storage_Use_Count, storage._cdata)
        self._counted.append((label, [gradient]))

    def seal(self) -> None:
        """Counts references, once the caller has dropped its own."""
        for label, box in self._counted:
            self._reading(label, _references, box)

    def _walk(self) -> None:
        self._guards, self._labels = _core.Guards(), list[str]()
        self._kept: list[object] = []
        self._counted: list[tuple[str, list[object]]] = []
        self._met: set[tuple[int, bool]] = set()
        self._may_run_unseen = False  # of what the value at hand leads to
        self._pending = collections.deque((label, value, False) for label, value in self._roots)
        self.reached: dict[int, object] = {}
        self.arrays: list[Bounds] = []
        self.gradients: dict[str, Any] = {}
        self.leaves: dict[str, Any] = {}  # by their gradients' labels
        for code, variables in self._ran.items():
            self._add_code(code, variables)
        while self._pending:
            label, value, self._may_run_unseen = self._pending.popleft()
            is_array = bool(_replay_arrays.locator_for(type(value)))
            if self._is_new(value, self._may_run_unseen and not is_array):
                self.reached[id(value)] = value
                try:
                    self._visit(label, value)
                except Refusal as refusal:
                    raise Refusal(f"reaches `{label}`, and so {refusal}") from None
            if len(self._labels) + len(self._pending) > MOST_GUARDS:
                raise Refusal(f"reaches over {MOST_GUARDS} Python values, as through `{label}`. Pass it only its own")

    def _is_new(self, value: object, may_run_unseen: bool) -> bool:
        count = len(self._met)
        self._met.add((id(value), may_run_unseen))
        return len(self._met) != count

    def _follow(self, label: str, value: object) -> None:
        if isinstance(value, Unguarded) or (isinstance(value, _UNCHANGING) and is_library(type(value).__module__)):
            return
        is_for_backward = label.endswith((".backward", "backward_hooks", "backward_pre_hooks", "grad_hooks"))
        self._pending.append((label, value, self._may_run_unseen or is_for_backward))

    def _guard(self, label: str, add: Callable[..., None], *parts: object) -> None:
        add(*parts)
        self._kept.append(parts)
        self._labels.append(label)

    def _reading(self, label: str, read: Callable[[Any], object], argument: object, *, equal: bool = False) -> Any:
        value = read(argument)
        self._guard(label, self._guards.add_reading, read, argument, value, equal)
        return value

    def _attribute(self, label: str, holder: object, name: str) -> None:
        label = f"{label}.{name}"
        if hasattr(holder, name):
            self._follow(label, self._reading(label, operator.attrgetter(name), holder))
        else:
            self._reading(label, lambda each: hasattr(each, name), holder)

    def _items(self, prefix: str, variables: dict[str, Any], names: Iterable[str]) -> None:
        for name in names:
            if name in variables:
                self._guard(prefix + name, self._guards.add_item, variables, name, variables[name])
                self._follow(prefix + name, variables[name])

    def _variables(self, label: str, variables: dict[str, Any], names: Iterable[str]) -> None:
        """One that is added may hide a class's, or replace a default."""
        self._reading(f"{label}'s attributes", len, variables)
        self._items(f"{label}.", variables, names)

    def _named(self, variables: Iterable[str], names: set[str]) -> list[str]:
        takes_any = not self._own_names.isdisjoint(_NAMELESS_ACCESS)
        return [name for name in variables if name in names or (takes_any and not name.startswith("__"))]

    def _add_code(self, code: types.CodeType, variables: dict[str, Any]) -> None:
        module = variables.get("__name__")
        if not self._is_new(code, self._may_run_unseen):
            return
        if module == "os" and code.co_name == "getenv" and "getenv" in self._own_names:
            self._follow("os.environ", os.environ)
        if prefix := _TORCH_HOOKS.get(str(module)):
            self._items("", variables, [name for name in code.co_names if name.startswith(prefix)])
        if is_library(module):
            return
        self._own_names |= _replay_code.names_in(code)
        self._names |= self._own_names
        names = _replay_code.operands(code, "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
        for name in {"globals", "eval", "exec", "open", "input"}.intersection(names).difference(variables):
            raise Refusal(f"calls {name} in {code.co_name}, whose result may change unseen. Do that outside it")
        self._items("", variables, dict.fromkeys(names))
        for name in _replay_code.imports(code, variables):
            self._follow(name, sys.modules[name])

    def _visit(self, label: str, value: Any) -> None:
        kind = type(value)
        if _replay_arrays.locator_for(kind) or isinstance(value, np.ndarray):
            self._visit_array(label, value)
        elif str(kind.__module__).startswith(("numba", "triton")):
            _check_object(value)  # a kernel's globals were fixed when it was compiled
        elif isinstance(value, _C_DATA):
            self._reading(label, _bytes_of, value)
        elif isinstance(value, types.ModuleType):
            self._visit_module(label, value)
        elif isinstance(value, type):
            self._visit_class(label, value)
        elif kind is _core.Param:
            self._attribute(label, value, "value")
        elif kind is _core.Array and value.is_pinned:
            raise Refusal("uses pinned memory, which the host may read or write. Use an array on the device")
        elif kind is weakref.ref:
            self._follow(label, self._reading(label, kind.__call__, value))
        elif kind is types.MappingProxyType:
            self._follow(label, gc.get_referents(value)[0])
        elif is_library(kind.__module__) and (
            inspect.isroutine(value) or isinstance(value, (functools.partial, property))
        ):
            self._visit_function(label, value)
        elif isinstance(value, _CONTAINERS):
            self._visit_container(label, value)
        else:
            _check_object(value)
            self._visit_object(label, value)

    def _visit_array(self, label: str, array: Any) -> None:
        library = _replay_arrays.library_of(type(array))
        if hasattr(array, "__dict__"):
            self._follow(type(array).__name__, type(array))
            self._variables(label, vars(array), self._named(vars(array), self._own_names))
        if _replay_arrays.locate(array) is None:
            self._reading(label, _replay_arrays.host_bytes, array)
            return
        self.arrays.append(_replay_arrays.bounds_of(array))
        if library == "torch":
            self._visit_tensor(label, array)
        else:
            read = operator.attrgetter("data.ptr", "shape") if library == "cupy" else _replay_arrays.locate
            self._reading(label, read, array, equal=True)

    def _visit_tensor(self, label: str, tensor: Any) -> None:
        self._reading(label, type(tensor).data_ptr, tensor)
        self._reading(label, operator.attrgetter("requires_grad", "shape"), tensor, equal=True)
        if tensor.grad_fn is not None:
            raise Refusal("uses a tensor that is part of an earlier autograd graph. Detach it")
        if not tensor.requires_grad and tensor.grad is None:
            return
        self._attribute(label, tensor, "_backward_hooks")
        self._attribute(label, tensor, "_post_accumulate_grad_hooks")
        while f"{label}.grad" in self.gradients:
            label += "'"
        gradient = self.gradients[f"{label}.grad"] = self._reading(f"{label}.grad", operator.attrgetter("grad"), tensor)
        self.leaves[f"{label}.grad"] = tensor
        if gradient is not None:
            self._reading(f"{label}.grad", type(gradient).data_ptr, gradient)

    def _visit_module(self, label: str, module: types.ModuleType) -> None:
        variables = vars(module)
        if not is_library(module.__name__):
            self._variables(label, variables, self._named(variables, self._own_names))
            return

        # What it imported from Python's library has merely the same name as something of the program's.
        def is_its_own(name: str) -> bool:
            value = variables.get(name)
            is_import = inspect.ismodule(value) and value.__name__ in sys.stdlib_module_names and value is not module
            return not is_import and not (module is sys and name.startswith("std"))

        self._items(f"{label}.", variables, filter(is_its_own, self._own_names))

    def _visit_class(self, label: str, kind: type) -> None:
        if is_random(kind.__module__):
            raise Refusal(DRAWS_ON_THE_HOST)
        if kind.__module__ == "datetime" and not self._own_names.isdisjoint({"now", "today", "utcnow"}):
            raise Refusal(READS_OUTSIDE)
        for base in kind.__mro__:
            if is_library(base.__module__):
                continue
            members = gc.get_referents(vars(base))[0]
            is_used = functools.partial(_is_used, members, self._ran, set(self._named(members, self._names)))
            self._variables(label, members, list(filter(is_used, members)))

    def _visit_function(self, label: str, function: Any) -> None:
        owner, module = getattr(function, "__self__", None), getattr(function, "__module__", None)
        if is_random(module):
            raise Refusal(DRAWS_ON_THE_HOST)
        if module in ("time", "posix") and function.__name__ not in ("sleep", "fspath"):
            raise Refusal(READS_OUTSIDE)
        if owner is not None and not isinstance(owner, types.ModuleType):
            self._follow("self" if function is self._roots[0][1] else f"{label}.__self__", owner)
        for part in ("__func__", "__wrapped__", "fget", "func", "args", "keywords", "registry"):
            if inspect.getattr_static(function, part, None) is not None:
                self._follow(label, getattr(function, part, None))
        if isinstance(function, _CACHED) and not is_library(module):
            self._visit_cache(label, function)
        if not inspect.isfunction(function) or is_library(function.__globals__.get("__name__")):
            return
        if function.__code__ not in self._ran and not self._may_run_unseen:
            return
        self._add_code(self._reading(label, operator.attrgetter("__code__"), function), function.__globals__)
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._attribute(label, function, name)
        self._variables(label, vars(function), self._named(vars(function), self._own_names))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            try:
                self._follow(name, self._reading(name, operator.attrgetter("cell_contents"), cell))
            except ValueError:  # not bound yet
                self._reading(name, repr, cell)

    def _visit_cache(self, label: str, cached: Any) -> None:
        """Only the collector can see into one. A bounded one shows its results, and has links in its dict."""
        label, parts = f"{label}'s cache", gc.get_referents(cached)
        self._kept.append(parts)
        self._reading(label, _referents, cached, equal=True)
        for part in parts:
            has_links = type(part) is dict and any(type(each).__name__ == "_lru_list_elem" for each in part.values())
            if not has_links and part is not vars(cached):
                self._follow(label, part)

    def _visit_container(self, label: str, value: Any) -> None:
        items: Iterable[tuple[object, object]]
        if isinstance(value, dict):
            items = list(dict.items(value))
            self._guard(label, self._guards.add_contents, value, tuple(part for pair in items for part in pair))
            if isinstance(value, collections.OrderedDict) and len(value) > 1:
                self._reading(label, _identities, value, equal=True)
            for place, (key, _) in enumerate(items):
                self._follow(f"list({label})[{place}]", key)
        elif isinstance(value, slice):
            items = enumerate((value.start, value.stop, value.step))
        else:
            items = list(enumerate(value))
            self._kept.append(items)
            if isinstance(value, list):
                self._guard(label, self._guards.add_contents, value, tuple(value))
            elif not isinstance(value, tuple):
                self._reading(label, frozenset if isinstance(value, set) else _identities, value, equal=True)
        for key, item in items:
            self._follow(f"{label}[{key!r}]" if isinstance(key, (int, str)) else f"{label}[...]", item)
        if not is_library(type(value).__module__):
            self._visit_object(label, value)

    def _visit_object(self, label: str, value: Any) -> None:
        kind = type(value)
        is_torchs = _readers.is_a(kind, "torch.nn", "Module") or _readers.is_a(kind, "torch.optim", "Optimizer")
        is_open = str(kind.__module__).startswith(_OPEN_LIBRARIES) or (is_torchs and is_library(kind.__module__))
        if is_gpu_library(kind.__module__) and not is_open:
            self._follow(label, inspect.getattr_static(value, "__wrapped__", None))
            return
        self._follow(kind.__name__, kind if is_library(kind.__module__) else self._reading(label, type, value))
        slots = [name for base in kind.__mro__ for name, each in vars(base).items() if inspect.ismemberdescriptor(each)]
        has_variables = hasattr(value, "__dict__")
        if not has_variables and not slots and not isinstance(value, _CONTAINERS + _UNCHANGING) and kind is not object:
            raise Refusal(f"uses a {kind.__name__}, whose changes cannot be seen. Take what is needed from it outside")
        for name in self._named(slots, self._names):
            if not name.startswith("__"):
                self._attribute(label, value, name)
        if has_variables:
            variables = vars(value) if is_open else self._reading(label, vars, value)
            named = self._named(variables, self._names)
            private = [name for name in variables if is_torchs and name.startswith("_") and name not in named]
            self._variables(label, variables, list(variables) if is_open else named + private)


def _is_used(members: dict[str, object], ran: Mapping[types.CodeType, object], named: set[str], name: str) -> bool:
    """Python calls a special method without naming it."""
    return getattr(members[name], "__code__", None) in ran if name.startswith("__") else name in named


def _references(box: list[object]) -> int:
    return sys.getrefcount(box[0])


def _referents(holder: object) -> set[int]:
    return set(map(id, gc.get_referents(holder)))


def _identities(items: Iterable[object]) -> list[int]:
    return list(map(id, items))


def _bytes_of(value: Any) -> bytes:
    return value.tobytes() if isinstance(value, np.void) else bytes(value)


def _check_object(value: object) -> None:
    kind = type(value)
    if is_random(kind.__module__) or (kind.__name__ == "Generator" and is_library(kind.__module__)):
        raise Refusal(DRAWS_ON_THE_HOST)
    if hasattr(kind, "__next__") and not isinstance(value, weakref.ProxyTypes):
        raise Refusal("uses an iterator or a file, which a replay would not advance. Pass in its next value")
    if _readers.is_a(kind, "torch.jit", "ScriptModule", "ScriptFunction"):
        raise Refusal("uses TorchScript, whose state cannot be seen. Use the plain module")
    if not is_gpu_library(kind.__module__):
        return
    if kind.__name__ == "Event":
        raise Refusal("uses an event from outside, which a replay would not record. Use it around the call")
    if kind.__name__.endswith("MemoryPool"):
        raise Refusal("uses a memory pool, which could give its temporaries to others. Allocate them once, outside")
