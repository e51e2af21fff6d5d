"""Files that a release wrote are read whole. Today's files keep their fields for as long as they keep their number."""

import gzip
import json
import pickle

import numpy as np
import pytest
from command_surface import abreast
from releases import in_each_release, label
from stored_samples import TABLES, as_given, covariances, save_trace

import abreast as ab

WORDING = {"title", "summary", "fix", "notes"}


def differences(old, new, path="report"):
    """Yields each place where `new` lacks or changes what `old` has. It may have more fields, and other wording."""
    if path.rpartition(".")[2] in WORDING:
        if type(new) is not type(old) or (old and not new):
            yield f"{path} is {new!r}"
    elif isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new[key], f"{path}.{key}") if key in new else [f"{path}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(new) >= len(old):
        for place, value in enumerate(old):
            yield from differences(value, new[place], f"{path}[{place}]")
    elif path.endswith(".speedup") and old and new:
        # A prediction may be refined.
        if new != pytest.approx(old, rel=0.05):
            yield f"{path} was {old}, and is {new}"
    elif path.endswith(".assumes_independence") and old is True and new is False:
        return  # A guess may be settled.
    elif type(new) is not type(old) or new != old:
        yield f"{path} was {old!r}, and is {new!r}"


@pytest.mark.parametrize("report", in_each_release("stored/*.report.json"), ids=label)
def test_a_trace_gives_its_report(report):
    trace = report.with_name(report.name.removesuffix(".report.json"))
    today = json.loads(abreast("explain", trace, "--json").stdout)
    assert list(differences(json.loads(report.read_text()), today)) == []
    assert json.loads(ab.explain(trace).json()) == today


def test_differences_are_caught():
    old = {"schema": 1, "findings": [{"rank": None, "speedup": 2.0, "fix": "Wait once."}]}
    reworded = {"schema": 1, "more": 0, "findings": [{"rank": None, "speedup": 2.01, "fix": "Wait less."}]}
    assert list(differences(old, reworded)) == []
    assert len(list(differences(old, {"schema": True, "findings": [{"speedup": 3.0, "fix": ""}]}))) == 4
    assert len(list(differences(old, {"schema": 2, "findings": []}))) == 2


def fields_of(path):
    trace = json.loads(gzip.decompress(path.read_bytes()))
    fields = {("", key) for key in trace} | {("device", key) for key in trace["deviceProperties"][0]}
    for event in trace["traceEvents"]:
        if event["cat"] in ("kernel", "gpu_memcpy", "cuda_runtime"):
            fields |= {(event["cat"], key) for key in [*event, *event["args"]]}
    return trace["abreastFormat"], fields


@pytest.mark.parametrize("saved", in_each_release("stored/saved.json.gz"), ids=label)
def test_a_trace_is_written_with_its_fields(saved, tmp_path):
    save_trace(tmp_path / "today.json.gz")
    (old_format, old), (new_format, new) = fields_of(saved), fields_of(tmp_path / "today.json.gz")
    assert new_format > old_format or old - new == set()


@pytest.mark.parametrize("stored", in_each_release("stored/covariances.pickle"), ids=label)
@pytest.mark.parametrize("name", TABLES)
def test_a_covariance_opens_and_goes_on(stored, name):
    pytest.importorskip("pandas")
    total, rows = pickle.loads(stored.read_bytes())[name], TABLES[name]
    assert total.count == len(rows)
    more = TABLES["real" if name == "empty" else name][::2] + 3
    if name == "named":
        with pytest.raises(ab.ArgumentError):
            total.update(as_given(name, more)[["b", "a", "c"]])
    total.update(as_given(name, more))
    np.testing.assert_allclose(total.mean, np.vstack([rows, more]).mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(total.cov(), np.cov(np.vstack([rows, more]).T), rtol=1e-11)


class State:
    """Takes a Covariance's place, to show what its pickle holds."""

    def __setstate__(self, state):
        self.state = state


class ToStates(pickle.Unpickler):
    def find_class(self, module, name):
        return State


def states_in(path):
    with path.open("rb") as file:
        return {name: each.state for name, each in ToStates(file).load().items()}


@pytest.mark.parametrize("stored", in_each_release("stored/covariances.pickle"), ids=label)
def test_a_covariance_is_written_as_its_format_says(stored, tmp_path):
    pytest.importorskip("pandas")
    (tmp_path / "today").write_bytes(pickle.dumps(covariances()))
    today = states_in(tmp_path / "today")
    for name, old in states_in(stored).items():
        if today[name]["format"] > old["format"]:
            continue
        for key, value in old.items():
            if isinstance(value, bytes):
                now, then = np.frombuffer(today[name][key], "<f8"), np.frombuffer(value, "<f8")
                # Each mean is stored with its rounding error, which differs between devices.
                np.testing.assert_allclose(now, then, rtol=1e-11, atol=1e-15 if key == "means" else 0)
            else:
                assert today[name][key] == value, key
