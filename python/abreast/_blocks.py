"""Context managers that Ctrl-C cannot leave open."""

import functools
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from . import _core

_Value = TypeVar("_Value", covariant=True)
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Block(Protocol[_Value]):
    """For a `with` statement, or to decorate a function."""

    def __enter__(self) -> _Value: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...
    def __call__(self, function: _Function) -> _Function: ...


class _Block(_core.Block):
    def __call__(self, function: Any) -> Any:
        @functools.wraps(function)
        def inside(*args: object, **kwargs: object) -> object:
            with _core.Block(self.open):
                return function(*args, **kwargs)

        return inside


def block(open_it: Callable[[], _core.Opened]) -> Block[Any]:
    """`open_it` must return the bindings' object at once: a variable would keep it open for a traceback's sake."""
    return _Block(open_it)
