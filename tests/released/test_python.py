import json
import re

import pytest
from python_surface import breaks, describe, describe_abreast
from releases import ROOT, in_each_release, label

FROZEN = pytest.mark.parametrize("frozen", in_each_release("python.json"), ids=label)


@FROZEN
def test_the_package_keeps_its_surface(frozen):
    today = describe_abreast(frozen.parent / "examples/traces/stalled_solver.json.gz")
    assert list(breaks(json.loads(frozen.read_text())["names"], today)) == []


@FROZEN
def test_the_package_keeps_its_extras(frozen):
    today = re.findall(r"^(\w+) = \[", (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert set(json.loads(frozen.read_text())["extras"]) <= set(today)


def breaks_between(old, new):
    def described(source):
        names = {"__name__": "example"}
        exec(source, names)
        return {"f": describe(names["f"])} if "f" in names else {}

    return list(breaks(described(old), described(new)))


FUNCTION = "def f(a, /, b, c=1, *, d=None): ..."
CLASS = """
class f(ValueError):
    x = property(int, int)
    def run(self, n=1): ...
    def __len__(self): ...
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (FUNCTION, "def f(z, b, c=1, e=2, *, g=3, d=None, **more): ..."),
        (FUNCTION, "def f(a, b=0, c=1, d=None): ..."),
        (FUNCTION, "class f:\n def __init__(self, a, b, c=1, *, d=None): ..."),
        (CLASS, CLASS.replace("ValueError", "UnicodeError, TypeError") + "    def more(self): ..."),
    ],
)
def test_an_addition_breaks_nothing(old, new):
    assert breaks_between(old, new) == []


@pytest.mark.parametrize(
    ("old", "text", "replacement", "complaint"),
    [
        (FUNCTION, "def f", "def g", "f is gone"),
        (FUNCTION, "b,", "z,", "took"),
        (FUNCTION, "b, c=1", "c=1, b=0", "took"),
        (FUNCTION, "c=1", "c=2", "took"),
        (FUNCTION, "c=1", "c", "took"),
        (FUNCTION, "c=1", "new=0, c=1", "took"),
        (FUNCTION, "c=1, *", "*, c=1", "took"),
        (FUNCTION, "/, b", "b, /", "took"),
        (FUNCTION, "d=None", "e=None", "took"),
        (FUNCTION, "d=None", "d=None, needed", "took"),
        ("def f(*items): ...", "*items", "first=0, *items", "took"),
        ("def f(*items, **options): ...", ", **options", "", "took"),
        (CLASS, "ValueError", "Exception", "no longer derives from ValueError"),
        (CLASS, "int, int", "int", "f.x can no longer be set"),
        (CLASS, "x = property(int, int)", "def x(self): ...", "f.x was a value"),
        (CLASS, "n=1", "times=1", "f.run took (n=1), and takes (times=1)"),
        (CLASS, "__len__(self): ...", "size(self): ...", "f.__len__ is gone"),
        (CLASS, "    def run", "    def __eq__(self, other): ...\n    def run", "f.__hash__ is gone"),
    ],
)
def test_a_change_is_caught(old, text, replacement, complaint):
    (found,) = breaks_between(old, old.replace(text, replacement))
    assert complaint in found
