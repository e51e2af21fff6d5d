"""Acting on another library's module as soon as it has been imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # `abreast run` imports this into every Python, and typing is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _AfterImport:
    def __init__(self, name: str, act: Callable[[ModuleType], None]) -> None:
        self._name, self._act = name, act

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None or getattr(spec.loader, "name", None) != name:
            return spec  # a loader that serves other modules too is left alone
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            self._act(module)

        vars(spec.loader)["exec_module"] = execute_and_act
        return spec


def after_import(name: str, act: Callable[[ModuleType], None]) -> None:
    """At once, if it has been imported."""
    if name in sys.modules:
        act(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, act))
