"""Describes a package as plain data, and says what a later description breaks.

A name is described alike whether Python or nanobind defines it, so it may move from one to the other.
"""

import ast
import inspect
import re

POSITIONAL = ("positional_only", "positional_or_keyword")
NAMED = ("positional_or_keyword", "keyword_only")
PROTOCOLS = {
    f"__{name}__"
    for names in (
        "array await bool call contains cuda_array_interface cuda_stream dlpack dlpack_device enter eq exit",
        "float getitem hash index int iter len setitem sub",
    )
    for name in names.split()
} | {"_repr_html_"}


def parameters_of(signature):
    """Each is its name, its kind, and then its default if it has one."""
    return [
        [each.name, each.kind.name.lower(), *([] if each.default is each.empty else [repr(each.default)])]
        for each in signature.parameters.values()
    ]


def nanobind_signature(text, defaults):
    """`text` is a line of a stub, in which \\0 or \\=0 stands for the first default."""
    stub = ast.parse(re.sub(r"\\=?(\d+)", r"defaults[\1]", text) + ": ...")
    (function,) = stub.body
    function.name, function.returns = "function", None
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.annotation = None
    names = {"defaults": defaults}
    exec(compile(stub, "signature", "exec"), names)
    return inspect.signature(names["function"])


def overloads_of(function, has_self):
    if hasattr(function, "__nb_signature__"):
        signatures = [nanobind_signature(text, defaults) for text, _, defaults in function.__nb_signature__]
    else:
        signatures = [inspect.signature(function)]
    overloads = map(parameters_of, signatures)
    return [each[1:] if has_self and each[0][1] in POSITIONAL else each for each in overloads]


def describe_members(cls, instance):
    members = {}
    for owner in reversed(cls.__mro__):
        if owner.__module__ == "builtins":
            continue
        for name, value in vars(owner).items():
            if value is None and name in PROTOCOLS:
                members.pop(name, None)
            elif name.startswith("_") and name not in PROTOCOLS:
                continue
            elif name in PROTOCOLS - {"__call__", "__array__", "__dlpack__"} and callable(value):
                members[name] = {"kind": "protocol"}
            elif inspect.isdatadescriptor(value):
                members[name] = {"kind": "value", "writable": getattr(value, "fset", True) is not None}
            elif callable(getattr(cls, name)):
                is_bound = isinstance(value, (staticmethod, classmethod))
                members[name] = {"kind": "call", "overloads": overloads_of(getattr(cls, name), not is_bound)}
            else:
                members[name] = {"kind": "value", "writable": False}
    for name in [*getattr(cls, "__dataclass_fields__", ()), *getattr(instance, "__dict__", ())]:
        if not name.startswith("_"):
            members.setdefault(name, {"kind": "value", "writable": False})
    members.pop("__hash__", None)
    return members | ({"__hash__": {"kind": "protocol"}} if cls.__hash__ else {})


def describe(value, instance=None):
    if not inspect.isclass(value):
        return {"kind": "call", "overloads": overloads_of(value, False)} if callable(value) else {"kind": "value"}
    is_made_by_users = not isinstance(value.__init__, type(object.__init__))
    return {
        "kind": "class",
        "overloads": overloads_of(value.__init__, True) if is_made_by_users else [],
        "bases": [base.__name__ for base in value.__mro__[1:-1] if not base.__name__.startswith("_")],
        "members": describe_members(value, instance),
    }


def describe_abreast(trace):
    import abreast as ab

    with ab.profile() as profile:
        stream = ab.task(lambda stream: stream).result()
    instances = {"Profile": profile, "Report": ab.explain(trace), "Stream": stream}
    surface = {name: describe(getattr(ab, name), instances.get(name)) for name in ab.__all__}
    surface["Report"]["overloads"] = []  # only abreast can make one
    launcher = ab.kernel("__global__ void nothing() {}")[1, 1]
    surface["Kernel[grid, block]"] = {"kind": "call", "overloads": overloads_of(type(launcher).__call__, True)}
    for scope in ("concurrent", "urgent"):  # each is also a decorator
        made = getattr(ab, scope)()
        protocols = [name for name in ("__enter__", "__exit__", "__call__") if hasattr(made, name)]
        surface[f"{scope}()"] = {"kind": "value", "members": {name: {"kind": "protocol"} for name in protocols}}
    return surface


def takes_every_call(old, new):
    """Whether each call that fits the parameters `old` fits `new`, and means the same."""
    places = [each for each in new if each[1] in POSITIONAL]
    names = {each[0]: each for each in new if each[1] in NAMED}
    kinds = {each[1] for each in new}
    kept = []
    for place, (name, kind, *default) in enumerate(old):
        if kind.startswith("var_"):
            if kind not in kinds or (kind == "var_positional" and len(places) != place):
                return False
            continue
        now = names.get(name) if kind == "keyword_only" else next(iter(places[place:]), None)
        if now is None or (kind in NAMED and names.get(name) is not now) or (default and now[2:] != default):
            return False
        kept.append(now)
    return all(each in kept or each[1].startswith("var_") or len(each) == 3 for each in new)


def spell(overloads):
    marks = {"var_positional": "*", "var_keyword": "**", "keyword_only": "keyword ", "positional_only": "positional "}
    return " or ".join(
        "(" + ", ".join(marks.get(kind, "") + "=".join([name, *default]) for name, kind, *default in each) + ")"
        for each in overloads
    )


def breaks(released, today, prefix=""):
    """Yields a sentence for each thing in `released` that `today` does not keep."""
    for name, old in released.items():
        path, new = prefix + name, today.get(name)
        if new is None:
            yield f"{path} is gone"
            continue
        if new["kind"] != old["kind"] and (old["kind"], new["kind"]) != ("call", "class"):
            yield f"{path} was a {old['kind']}, and is a {new['kind']}"
            continue
        if old.get("writable") and not new["writable"]:
            yield f"{path} can no longer be set"
        for overload in old.get("overloads", ()):
            if not any(takes_every_call(overload, each) for each in new["overloads"]):
                yield f"{path} took {spell([overload])}, and takes {spell(new['overloads']) or 'no call'}"
        for base in old.get("bases", ()):
            if base not in new["bases"]:
                yield f"{path} no longer derives from {base}"
        yield from breaks(old.get("members", {}), new.get("members", {}), f"{path}.")
